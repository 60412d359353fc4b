#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "stores/back_off.hpp"
#include "stores/loader.hpp"

namespace duckseal::stores {

/// How far one table is. With neither a store nor a problem, it is waiting or loading. A problem stays
/// during the next attempt.
struct Progress {
  double done = 0;
  std::shared_ptr<const Store> store;
  std::string problem;
};

/// Loads a server's stores one after another, on a thread of its own, and keeps them while they are wanted. A load
/// that fails is tried again, at growing intervals.
class LoadQueue {
 public:
  /// `on_change` is called on that thread after each load, whether it worked or not.
  LoadQueue(JobResources resources, std::function<void(const Progress&)> on_change);
  ~LoadQueue();
  LoadQueue(const LoadQueue&) = delete;
  LoadQueue& operator=(const LoadQueue&) = delete;

  /// Replaces all earlier jobs. A store that no job equals or follows is closed at once, and its load is ended.
  void Want(const std::vector<TableJob>& jobs);
  /// One more.
  void Add(const TableJob& job);
  /// Has each table whose store is damaged loaded again.
  void DropDamaged();
  /// Closes the stores of the tables that the server has chosen, if they take that much or more, and tells whether it
  /// has. Those that are still in the folder after the present task are opened again. Only a task may call it.
  bool CloseChosen(uint64_t least_size);
  /// Has the thread do other loading before the next table, so that one load at a time takes memory and threads.
  /// `task` must throw nothing but `bad_alloc`.
  void RunFirst(std::function<void()> task);
  /// The same, but not before that time.
  void RunAt(Clock::time_point time, std::function<void()> task);
  /// By the digest of the contents.
  Progress Find(const std::string& digest) const;

 private:
  struct WantedTable {
    TableJob job;
    Progress progress;
    /// The store to begin with, until there is a new one.
    std::shared_ptr<const Store> earlier;
    BackOff back_off;
    /// Whether the folder has been searched for its store.
    bool was_sought = false;
  };

  void Work();
  void RunTasks();
  bool ReopenOne(std::unique_lock<std::mutex>& lock);
  void LoadFirst(std::unique_lock<std::mutex>& lock, WantedTable chosen);
  static void AddTo(std::vector<WantedTable>& all_wanted, const TableJob& job);
  std::optional<Clock::time_point> NextDue() const;
  Progress LoadOne(const WantedTable& wanted);
  static void Consider(WantedTable& wanted, const std::shared_ptr<const Store>& store);

  const JobResources resources_;
  const std::function<void(const Progress&)> on_change_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<WantedTable> wanted_;
  std::multimap<Clock::time_point, std::function<void()>> tasks_;
  /// Counts the calls of Want.
  uint64_t generation_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace duckseal::stores

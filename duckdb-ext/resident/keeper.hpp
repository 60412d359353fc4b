#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "resident/back_off.hpp"
#include "resident/loader.hpp"

namespace duckseal::resident {

/// How far one table is. With neither a store nor a problem, it is waiting or loading. A problem stays
/// during the next attempt.
struct Progress {
  double done = 0;
  std::shared_ptr<const Store> store;
  std::string problem;
};

/// Loads a server's stores one after another, on a thread of its own, and keeps them while they are wanted. A load
/// that fails is tried again, at growing intervals.
class Keeper {
 public:
  /// `on_change` is called on that thread after each load, whether it worked or not.
  Keeper(Workplace place, std::function<void(const Progress&)> on_change);
  ~Keeper();
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  /// Replaces all earlier wishes. A store that no job equals or extends is dropped at once, and so is its load.
  void Want(const std::vector<Job>& jobs);
  /// Has the thread do other loading before the next table, so that one load at a time takes memory and threads.
  /// `errand` must not throw.
  void RunFirst(std::function<void()> errand);
  /// The same, but not before that time.
  void RunAt(Clock::time_point time, std::function<void()> errand);
  const Workplace& Place() const { return place_; }
  /// By the digest of the contents.
  Progress Find(const std::string& digest) const;

 private:
  struct Wish {
    Job job;
    Contents contents;
    Progress progress;
    /// The store to extend, until there is a new one.
    std::shared_ptr<const Store> earlier;
    BackOff back_off;
  };

  void Work();
  void RunErrands();
  std::optional<Clock::time_point> NextDue() const;
  Progress LoadOne(const Wish& wish);
  static void Consider(Wish& wish, const std::shared_ptr<const Store>& store);

  const Workplace place_;
  const std::function<void(const Progress&)> on_change_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Wish> wishes_;
  std::multimap<Clock::time_point, std::function<void()>> errands_;
  /// Counts the calls of Want.
  uint64_t generation_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace duckseal::resident

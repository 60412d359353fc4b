#pragma once

// A server's threads and memory, which its databases share: one for each role that is in use, and one for each load or
// approved query. Each runs its statements on the threads that ask for them. The workers join whichever are busy.

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/database_controls.hpp"

namespace duckseal {

class Machine {
 public:
  struct Size {
    size_t threads = 0;
    /// What all databases together may count towards their `memory_limit`.
    uint64_t memory = 0;
    /// So many roles can be busy at once, and each be sure of `least_for_role`.
    size_t roles = 0;
    uint64_t least_for_role = 0;
  };

  enum class Use : uint8_t {
    kRole,
    kCall,
    /// It gets workers only while nobody waits for a query.
    kLoad,
  };

  struct Terms {
    Machine* machine;
    Use use;
    uint64_t least_memory;
  };

  class Tenant;
  class Busy;
  class Stalled;
  class Turn;

  /// It starts all its threads at once, and lives until the program ends.
  explicit Machine(const Size& size);

  const Size& ItsSize() const { return size_; }
  /// No memory is held back for roles that do not exist. Each party says how many it had, and has now.
  void ExpectRoles(size_t before, size_t now);
  /// Whether the plan has memory for another role's database, and whether some can be found at all.
  bool HasPlannedRoom() const;
  bool HasRoom() const;

 private:
  struct Worker {
    /// Where it is to be, and where it is.
    Tenant* sent_to = nullptr;
    Tenant* host = nullptr;
    std::optional<DatabaseControls::Stay> stay;
    /// Whether its task is busy in another database, so that it cannot go anywhere.
    bool is_lent = false;

    void Lend(bool lends);
  };

  static thread_local Worker* this_worker_;

  void Work(Worker& worker);
  void Watch();
  void ShrinkOne(std::unique_lock<std::mutex>& lock);
  // The callers of these hold `mutex_`.
  size_t RolesPresent() const;
  void Divide() noexcept;
  void SendWorkers();
  void RecallWorkers();
  void LimitMemory();
  bool IsContended() const;

  const Size size_;
  mutable std::mutex mutex_;
  std::condition_variable for_workers_;
  std::condition_variable for_watcher_;
  std::condition_variable tenant_left_;
  size_t roles_expected_ = 0;
  /// The one that was last busy comes first.
  std::list<Tenant*> tenants_;
  std::vector<Worker> workers_;
  bool is_watching_ = false;
};

/// A database's place. It has to end before the database does.
class Machine::Tenant {
 public:
  Tenant(const Terms& terms, DatabaseControls database);
  ~Tenant();
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

 private:
  friend class Machine;

  size_t RunningThreads() const { return busy_threads_ - std::min<size_t>(busy_threads_, stalled_threads_); }

  const Terms terms_;
  DatabaseControls database_;
  std::atomic<size_t> stalled_threads_{0};

  // The machine's mutex guards these.
  size_t busy_threads_ = 0;
  /// The machine's own threads that are using it.
  size_t visitors_ = 0;
  uint64_t limit_ = 0;
  /// What it may go on using. While it is idle, that is less than its limit.
  uint64_t allowed_ = UINT64_MAX;
  /// What it could not give up when it was last asked to.
  uint64_t stuck_ = 0;

  /// Zero while its threads need not take turns.
  std::atomic<size_t> turns_at_once_{0};
  std::mutex turns_mutex_;
  std::condition_variable turn_ended_;
  uint64_t turns_begun_ = 0;
  uint64_t turns_ended_ = 0;
};

/// While it lives, this thread waits for its client or for another database, and others can have its share.
class Machine::Stalled {
 public:
  Stalled();
  ~Stalled();
  Stalled(const Stalled&) = delete;
  Stalled& operator=(const Stalled&) = delete;

 private:
  Tenant* const tenant_;
};

/// While it lives, this thread works in the tenant's database. With null, it does nothing.
class Machine::Busy {
 public:
  explicit Busy(Tenant* tenant);
  ~Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  const Stalled in_outer_;
  Tenant* const outer_;
  Tenant* const tenant_;
};

/// For one of DuckDB's tasks. A role with more running connections than its share of the threads has them take turns.
class Machine::Turn {
 public:
  Turn();
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  Tenant* tenant_ = nullptr;
};

}  // namespace duckseal

#pragma once

// All that a connection keeps between statements is charged to its account. Nothing has to be reported to it: the
// connection's thread and its queries' tasks write to a meter whenever they allocate, and a snapshot is handed out
// only as a hold.
//
// There is one limit, for memory and for disk alike. A user's connections together may keep half of the room that the
// role's other users leave. So a role stays within its room, and a colleague always finds some. The server has that
// room for as many roles as were planned for, and any further ones share what those leave.

#include <memory>
#include <optional>
#include <vector>

#include "engine/memory_meter.hpp"
#include "server/custody/login.hpp"

namespace duckseal::postgres {

struct Usage {
  /// All that cannot be spilled: the heap, and those of DuckDB's buffers that are pinned.
  uint64_t memory = 0;
  /// DuckDB's other buffers, and the stores of earlier revisions.
  uint64_t disk = 0;
};

/// Only the connection's own thread calls it, except for `Hold`.
class Account {
 public:
  explicit Account(const custody::Login& login);
  ~Account();
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  /// The connection's own, which takes whatever no other does.
  const std::shared_ptr<MemoryMeter>& Own() const { return own_; }
  /// For one run of a query that leaves nothing behind. It counts for as long as it lives. What is still in it after
  /// that are caches that the query filled for everyone.
  std::shared_ptr<MemoryMeter> NewMeter();

  /// The same snapshot. While a copy lives, the account pays for those of its stores that the role has moved on from.
  std::shared_ptr<const roles::Snapshot> Hold(std::shared_ptr<const roles::Snapshot> snapshot);
  /// Before a transaction or a cursor takes a hold. Throws if the user's earlier ones cost too much.
  void RequireRoomToHold();

  /// Throws if the connection has grown since the last call that passed, and its user is over the limit. The caller
  /// then undoes what it did. `running`, which may be null, is left out.
  void Settle(const MemoryMeter* running = nullptr);
  /// Whether the connection grew into the last quarter of its user's memory, or beyond, at the last call.
  bool IsTight() const { return is_tight_; }
  /// For when the last call threw, and all has been undone that can be. A table keeps the text of an UPDATE that was
  /// rolled back, and its index grows during a commit. This charges such growth even beyond the limit, so that it is
  /// not held against the statements that follow.
  void Overdraw();
  /// For when the last call threw over a table that replaces another. The earlier one is freed only by the commit, so
  /// this lends a little memory. There is no more until the connection has less than it had before.
  void Borrow();
  /// Before a statement that can make a table grow in that way. Throws while an overdraft keeps the user over the
  /// limit.
  void RequireRoomToWrite();
  /// Whether the connection has much more memory than it was allowed.
  bool IsInDebt();

 private:
  struct HeldSnapshot {
    std::shared_ptr<const roles::Snapshot> snapshot;
    /// It was taken for one statement, by a user who had no room.
    bool is_on_credit = false;

    /// What it keeps that the role would otherwise have freed. The caller holds the lock of all accounts.
    Usage CostBeside(const roles::Snapshot& latest);

    // That takes a look at each block, so it is found again only for another grant, or when a store has loaded.
    std::pair<std::string, size_t> costed_beside{};
    Usage cost{};
  };

  struct Standing {
    /// Over all of the user's connections.
    Usage used;
    Usage limit;
    /// Whether earlier revisions are part of it.
    bool holds_earlier = false;

    bool IsOver() const { return used.memory > limit.memory || used.disk > limit.disk; }
  };

  /// What is in the connection's own meter.
  struct OwnUsage {
    uint64_t heap = 0;
    uint64_t pinned = 0;
    uint64_t spillable = 0;

    uint64_t Memory() const { return heap + pinned; }
  };

  OwnUsage MeasureOwn() const;
  /// Takes the connection's own meter as settled up to these amounts.
  void ChargeBeyondLimit(Usage own);
  Usage Measure(const OwnUsage& own, const MemoryMeter* running);
  /// The caller holds the lock of all accounts.
  Standing UsersStanding(const roles::Snapshot& latest, std::vector<std::shared_ptr<HeldSnapshot>>& visited) const;
  Standing UsersStanding() const;
  bool IsOfSameUser(const Account& other) const;

  const custody::Login& login_;
  const std::shared_ptr<MemoryMeter> own_ = std::make_shared<MemoryMeter>();
  std::vector<std::weak_ptr<MemoryMeter>> meters_;
  Usage room_;
  uint64_t buffers_in_memory_ = 0;
  bool was_refused_ = false;
  bool is_tight_ = false;
  bool is_overdrawn_ = false;
  /// The last overdraft was too large to bear.
  bool is_beyond_help_ = false;
  /// The part of `settled_` that is in `own_`.
  Usage own_settled_;
  /// What `own_` had when it last grew within the limit, or less if it has had less since.
  uint64_t allowed_heap_ = 0;
  uint64_t allowed_memory_ = 0;
  /// The memory of `own_` before a loan that is still open.
  std::optional<uint64_t> borrowed_from_;

  // The lock of all accounts guards the writing of these, and their reading by other connections.
  Usage settled_;
  std::vector<std::weak_ptr<HeldSnapshot>> holds_;
};

}  // namespace duckseal::postgres

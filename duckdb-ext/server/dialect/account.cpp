#include "server/dialect/account.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/base/amounts.hpp"
#include "core/base/sql_error.hpp"

namespace duckseal::postgres {
namespace {

constexpr uint64_t kMib = uint64_t{1} << 20U;
/// The plan sets this much aside for each connection, so a connection can always work.
constexpr uint64_t kFreeMemory = kMib;
/// A statement that frees something needs a little for itself. It is not settled, and so cannot add up.
constexpr Usage kSlack{kMib / 4, kMib};
constexpr uint64_t kUnlimitedDisk = uint64_t{1} << 50U;
constexpr uint64_t kMostDebt = 8 * kMib;
/// A snapshot has its own copy of the list of files. This is a rough figure for each column of each.
constexpr uint64_t kCatalogBytesPerChunk = 128;

constexpr StopReason kHeldTooLong{
    "53100",
    "terminating connection because it holds an earlier revision, and your others have taken the room for that"};

struct Accounts {
  std::mutex mutex;
  std::set<Account*> all;
};

Accounts& TheAccounts() {
  static Accounts accounts;
  return accounts;
}

template <class Object>
void ForgetEnded(std::vector<std::weak_ptr<Object>>& list) {
  list.erase(std::remove_if(list.begin(), list.end(), [](const auto& each) { return each.expired(); }), list.end());
}

[[noreturn]] void RefuseMemory(uint64_t used, uint64_t limit) {
  throw SqlError(
      "53200", "your connections would keep " + InMib(used) + " of the server's memory, and may keep " + InMib(limit) +
                   ". Close prepared statements, cursors or connections, reset variables, drop temporary "
                   "objects, or run DISCARD ALL. A temporary table's indexes count, and so does all text that "
                   "UPDATE has written to it: CREATE OR REPLACE TEMP TABLE t AS FROM t makes a copy without them");
}

[[noreturn]] void RefuseDisk(uint64_t used, uint64_t limit) {
  throw SqlError("53100", "your connections would keep " + InMib(used) +
                              " in temporary tables, cursors and earlier revisions, and may keep " + InMib(limit) +
                              ". Close cursors, end open transactions, drop temporary tables, or ask the operator for "
                              "a higher spill_limit");
}

}  // namespace

Usage Account::HeldSnapshot::CostBeside(const roles::Snapshot& latest) {
  const auto current = latest.Stores();
  std::pair beside(latest.Tables()->digest, current.size());
  if (beside == costed_beside) return cost;
  cost = {};
  for (const auto& [name, table] : snapshot->Tables()->tables) {
    cost.memory += table.files.size() * (table.columns.size() + 2) * kCatalogBytesPerChunk;
  }
  for (const auto& [name, store] : snapshot->Stores()) {
    const auto successor = current.find(name);
    cost.disk += successor == current.end() ? store->Size() : store->BytesNotIn(*successor->second);
  }
  costed_beside = std::move(beside);
  return cost;
}

Account::Account(const custody::Login& login) : login_(login) {
  const roles::Resources& resources = login.database->ItsResources();
  // The plan leaves a role two thirds as much again as its share. Running queries need some of that.
  room_ = {resources.MemoryOfOneRole() / 2, resources.spill_limit.value_or(kUnlimitedDisk)};
  buffers_in_memory_ = resources.MemoryOfOneRole() / 4;
  const std::lock_guard lock(TheAccounts().mutex);
  TheAccounts().all.insert(this);
}

Account::~Account() {
  const std::lock_guard lock(TheAccounts().mutex);
  TheAccounts().all.erase(this);
}

std::shared_ptr<MemoryMeter> Account::NewMeter() {
  ForgetEnded(meters_);
  auto meter = std::make_shared<MemoryMeter>();
  meters_.push_back(meter);
  return meter;
}

bool Account::IsOfSameUser(const Account& other) const {
  return other.login_.database == login_.database && other.login_.user.name == login_.user.name;
}

Account::Standing Account::UsersStanding(const roles::Snapshot& latest,
                                         std::vector<std::shared_ptr<HeldSnapshot>>& visited) const {
  struct Kept {
    Usage settled;
    std::map<const roles::Snapshot*, HeldSnapshot*> earlier;
  };
  std::map<std::string, Kept> by_user;
  Usage of_other_roles;
  for (const Account* account : TheAccounts().all) {
    if (account->login_.database != login_.database) {
      of_other_roles.memory += Beyond(account->settled_.memory, kFreeMemory);
      of_other_roles.disk += Beyond(account->settled_.disk, buffers_in_memory_);
      continue;
    }
    Kept& kept = by_user[account->login_.user.name];
    kept.settled.memory += Beyond(account->settled_.memory, kFreeMemory);
    kept.settled.disk += account->settled_.disk;
    for (const std::weak_ptr<HeldSnapshot>& hold : account->holds_) {
      const auto& held = visited.emplace_back(hold.lock());
      if (held && held->snapshot.get() != &latest) kept.earlier.emplace(held->snapshot.get(), held.get());
    }
  }

  const size_t other_roles = login_.database->ItsResources().machine->ItsSize().roles - 1;
  const auto left_of = [&](uint64_t room, uint64_t taken) { return Beyond(room, Beyond(taken, other_roles * room)); };
  Standing standing{{}, {left_of(room_.memory, of_other_roles.memory), left_of(room_.disk, of_other_roles.disk)}};
  for (const auto& [user, kept] : by_user) {
    Usage used{kept.settled.memory, Beyond(kept.settled.disk, buffers_in_memory_)};
    for (const auto& [snapshot, held] : kept.earlier) {
      const Usage cost = held->CostBeside(latest);
      used = {used.memory + cost.memory, used.disk + cost.disk};
    }
    if (user == login_.user.name) {
      standing.used = used;
      standing.holds_earlier = !kept.earlier.empty();
    } else {
      standing.limit = {Beyond(standing.limit.memory, used.memory), Beyond(standing.limit.disk, used.disk)};
    }
  }
  standing.limit = {standing.limit.memory / 2, standing.limit.disk / 2};
  return standing;
}

Account::Standing Account::UsersStanding() const {
  // Either may be the last copy of a snapshot, which takes time to end. So they outlast the lock.
  const std::shared_ptr<const roles::Snapshot> latest = login_.database->Latest();
  std::vector<std::shared_ptr<HeldSnapshot>> visited;
  const std::lock_guard lock(TheAccounts().mutex);
  return UsersStanding(*latest, visited);
}

std::shared_ptr<const roles::Snapshot> Account::Hold(std::shared_ptr<const roles::Snapshot> snapshot) {
  const auto held = std::make_shared<HeldSnapshot>(HeldSnapshot{std::move(snapshot)});
  std::vector<std::shared_ptr<HeldSnapshot>> visited;
  const std::lock_guard lock(TheAccounts().mutex);
  ForgetEnded(holds_);
  holds_.push_back(held);
  // A single query always gets its snapshot. But a client can stretch one out, by not reading or by sending no Sync,
  // and could so collect a revision on each connection.
  const Standing standing = UsersStanding(*held->snapshot, visited);
  held->is_on_credit = standing.holds_earlier && standing.IsOver();
  for (const Account* account : TheAccounts().all) {
    if (!held->is_on_credit || !IsOfSameUser(*account)) continue;
    for (const std::weak_ptr<HeldSnapshot>& hold : account->holds_) {
      const auto& other = visited.emplace_back(hold.lock());
      if (other && other->is_on_credit && other->snapshot != held->snapshot)
        account->login_.connection.End(kHeldTooLong);
    }
  }
  return {held, held->snapshot.get()};
}

void Account::RequireRoomToHold() {
  const Standing standing = UsersStanding();
  if (!standing.holds_earlier) return;
  if (standing.used.disk > standing.limit.disk) RefuseDisk(standing.used.disk, standing.limit.disk);
  if (standing.used.memory > standing.limit.memory) RefuseMemory(standing.used.memory, standing.limit.memory);
}

Account::OwnUsage Account::MeasureOwn() const {
  const MemoryMeter::Counted counted = own_->CountedBytes();
  return {own_->HeapBytes(), counted.pinned, counted.spillable};
}

Usage Account::Measure(const OwnUsage& own, const MemoryMeter* running) {
  Usage usage{own.Memory(), own.spillable};
  for (const std::weak_ptr<MemoryMeter>& each : meters_) {
    const std::shared_ptr<MemoryMeter> meter = each.lock();
    if (!meter || meter.get() == running) continue;
    const MemoryMeter::Counted counted = meter->CountedBytes();
    usage = {usage.memory + meter->HeapBytes() + counted.pinned, usage.disk + counted.spillable};
  }
  return usage;
}

void Account::Settle(const MemoryMeter* running) {
  const OwnUsage own = MeasureOwn();
  const Usage now = Measure(own, running);
  const bool has_more_memory = now.memory > std::max(settled_.memory + kSlack.memory, kFreeMemory);
  const bool has_more_disk = now.disk > settled_.disk + kSlack.disk;
  const std::shared_ptr<const roles::Snapshot> latest = login_.database->Latest();
  std::vector<std::shared_ptr<HeldSnapshot>> visited;
  const std::lock_guard lock(TheAccounts().mutex);
  const Usage lower{std::min(settled_.memory, now.memory), std::min(settled_.disk, now.disk)};
  settled_ = lower;
  own_settled_ = {std::min(own_settled_.memory, own.Memory()), std::min(own_settled_.disk, own.spillable)};
  allowed_heap_ = std::min(allowed_heap_, own.heap);
  allowed_memory_ = std::min(allowed_memory_, own.Memory());
  if (borrowed_from_ && own.Memory() < *borrowed_from_) borrowed_from_.reset();
  was_refused_ = is_tight_ = false;
  if (!has_more_memory && !has_more_disk) return;

  // In one step under the lock, so that two connections cannot both take the last of the room.
  settled_ = {has_more_memory ? now.memory : lower.memory, has_more_disk ? now.disk : lower.disk};
  try {
    const auto [used, limit, holds_earlier] = UsersStanding(*latest, visited);
    is_tight_ = has_more_memory && used.memory > limit.memory / 4 * 3;
    if (has_more_memory && used.memory > limit.memory) RefuseMemory(used.memory, limit.memory);
    if (has_more_disk && used.disk > limit.disk) RefuseDisk(used.disk, limit.disk);
  } catch (const std::exception&) {
    settled_ = lower;
    was_refused_ = true;
    throw;
  }
  if (has_more_disk) own_settled_.disk = own.spillable;
  if (!has_more_memory) return;
  own_settled_.memory = allowed_memory_ = own.Memory();
  allowed_heap_ = own.heap;
  borrowed_from_.reset();
}

void Account::ChargeBeyondLimit(Usage own) {
  const Usage growth{Beyond(own.memory, own_settled_.memory), Beyond(own.disk, own_settled_.disk)};
  own_settled_ = {own_settled_.memory + growth.memory, own_settled_.disk + growth.disk};
  is_overdrawn_ = true;
  const std::lock_guard lock(TheAccounts().mutex);
  settled_ = {settled_.memory + growth.memory, settled_.disk + growth.disk};
}

void Account::Overdraw() {
  const OwnUsage own = MeasureOwn();
  if (own.heap > allowed_heap_ + kMostDebt) {
    is_beyond_help_ = true;
    return;
  }
  ChargeBeyondLimit({own.Memory(), own.spillable});
  // The limit is half of what the others leave. DuckDB doubles its room for an UPDATE's text, so one more row can
  // take a user nearly this far.
  const Standing standing = UsersStanding();
  is_beyond_help_ =
      own.Memory() > allowed_memory_ + kMostDebt && standing.used.memory > 2 * standing.limit.memory + kMostDebt;
}

void Account::Borrow() {
  if (!borrowed_from_) borrowed_from_ = own_settled_.memory;
  const uint64_t memory = MeasureOwn().Memory();
  if (memory <= *borrowed_from_ + kMostDebt) ChargeBeyondLimit({memory, 0});
}

void Account::RequireRoomToWrite() {
  if (!is_overdrawn_) return;
  const Standing standing = UsersStanding();
  if (standing.used.memory > standing.limit.memory) RefuseMemory(standing.used.memory, standing.limit.memory);
  if (standing.used.disk > standing.limit.disk) RefuseDisk(standing.used.disk, standing.limit.disk);
  is_overdrawn_ = false;
}

bool Account::IsInDebt() {
  return std::exchange(is_beyond_help_, false) ||
         (was_refused_ && Measure(MeasureOwn(), nullptr).memory > settled_.memory + kMostDebt);
}

}  // namespace duckseal::postgres

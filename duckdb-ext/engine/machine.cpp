#include "engine/machine.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "allocators/heap_meters.hpp"
#include "core/base/amounts.hpp"
#include "engine/shares.hpp"

namespace duckseal {
namespace {

/// How often the shares follow the memory in use, while there are several tenants and one is busy.
constexpr std::chrono::milliseconds kTick{20};
/// A task may be waiting for one that has no turn yet, or never end. So nobody waits for long.
constexpr std::chrono::milliseconds kLongestWaitForTurn{50};
/// What a role's database takes of the heap before it has run anything.
constexpr uint64_t kRoleOverhead = uint64_t{40} << 20U;

thread_local Machine::Tenant* busy_in = nullptr;

}  // namespace

thread_local Machine::Worker* Machine::this_worker_ = nullptr;

/// A statement has its connection's thread, so one worker is a spare.
Machine::Machine(const Size& size) : size_(size), workers_(size.threads) {
  for (Worker& worker : workers_) std::thread([this, &worker] { Work(worker); }).detach();
  std::thread([this] { Watch(); }).detach();
}

void Machine::ExpectRoles(size_t before, size_t now) {
  const std::lock_guard lock(mutex_);
  roles_expected_ = roles_expected_ - before + now;
  Divide();
}

size_t Machine::RolesPresent() const {
  return std::count_if(tenants_.begin(), tenants_.end(), [](Tenant* each) { return each->terms_.use == Use::kRole; });
}

bool Machine::HasPlannedRoom() const {
  const std::lock_guard lock(mutex_);
  return RolesPresent() < size_.roles;
}

bool Machine::HasRoom() const {
  const std::lock_guard lock(mutex_);
  return Beyond(RolesPresent() + 1, size_.roles) * kRoleOverhead <= size_.memory / 2;
}

void Machine::Work(Worker& worker) {
  this_worker_ = &worker;
  std::unique_lock lock(mutex_);
  for (;;) {
    for_workers_.wait(lock, [&] { return worker.sent_to != nullptr; });
    try {
      worker.stay.emplace(worker.sent_to->database_);
    } catch (const std::bad_alloc&) {  // Queries have taken the heap for now.
      for_workers_.wait_for(lock, kTick);
      continue;
    }
    worker.host = worker.sent_to;
    worker.host->visitors_++;
    lock.unlock();
    worker.stay->Work();
    lock.lock();
    worker.stay.reset();
    std::exchange(worker.host, nullptr)->visitors_--;
    tenant_left_.notify_all();
  }
}

/// DuckDB may give a worker the task that calls an approved query. It then takes the part of the connection's thread,
/// which only waits for it.
void Machine::Worker::Lend(bool lends) {
  is_lent = lends;
  if (lends) {
    host->stalled_threads_++;
  } else {
    host->stalled_threads_--;
  }
}

bool Machine::IsContended() const {
  const auto needs_watching = [](const Tenant* each) { return each->busy_threads_ > 0; };
  return tenants_.size() > 1 && std::any_of(tenants_.begin(), tenants_.end(), needs_watching);
}

void Machine::Watch() {
  std::unique_lock lock(mutex_);
  for (;;) {
    is_watching_ = IsContended();
    for_watcher_.wait(lock, [&] { return is_watching_; });
    for_watcher_.wait_for(lock, kTick);
    Divide();
    ShrinkOne(lock);
  }
}

/// A busy database shrinks by itself as it allocates, so the idle ones come first.
void Machine::ShrinkOne(std::unique_lock<std::mutex>& lock) {
  const auto is_over = [](const Tenant* each) {
    return each->database_.UsedMemory() > std::max(each->allowed_, each->stuck_);
  };
  const auto found = std::find_if(tenants_.rbegin(), tenants_.rend(), is_over);
  if (found == tenants_.rend()) return;
  Tenant& tenant = **found;
  const uint64_t allowed = tenant.allowed_;
  tenant.visitors_++;
  lock.unlock();
  const bool has_shrunk = tenant.database_.ShrinkTo(allowed);
  lock.lock();
  tenant.stuck_ = has_shrunk ? 0 : tenant.database_.UsedMemory();
  tenant.visitors_--;
  tenant_left_.notify_all();
}

void Machine::Divide() noexcept {
  try {
    const heap_meters::Scope for_all(heap_meters::kNobody);
    LimitMemory();
    SendWorkers();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the shares stay as they are until the next time
  }
  RecallWorkers();
  if (!is_watching_ && IsContended()) {
    is_watching_ = true;
    for_watcher_.notify_one();
  }
}

/// While nobody is busy they stay where they are, since the next statement is likely to come from there too.
void Machine::SendWorkers() {
  const auto is_awaited = [](Tenant* each) { return each->RunningThreads() > 0 && each->terms_.use != Use::kLoad; };
  const bool passes_loads_over = std::any_of(tenants_.begin(), tenants_.end(), is_awaited);
  std::vector<Tenant*> running;
  std::vector<size_t> own_threads;
  for (Tenant* tenant : tenants_) {
    const size_t threads = tenant->RunningThreads();
    if (threads == 0 || (passes_loads_over && tenant->terms_.use == Use::kLoad)) continue;
    running.push_back(tenant);
    own_threads.push_back(threads);
  }
  if (running.empty()) return;

  std::vector<size_t> lacking = DivideWorkers(size_.threads, own_threads);
  const size_t fair = FairThreads(size_.threads, running.size());
  for (size_t each = 0; each < running.size(); each++) {
    running[each]->turns_at_once_ = running.size() > 1 && own_threads[each] > fair ? fair : 0;
  }
  size_t free_workers = size_.threads - 1;
  for (Worker& worker : workers_) {
    const size_t place = std::find(running.begin(), running.end(), worker.sent_to) - running.begin();
    if (!worker.is_lent && place < running.size() && lacking[place] > 0 && free_workers > 0) {
      lacking[place]--;
      free_workers--;
    } else {
      worker.sent_to = nullptr;
    }
  }
  for (Worker& worker : workers_) {
    const size_t place = std::find_if(lacking.begin(), lacking.end(), [](size_t n) { return n > 0; }) - lacking.begin();
    if (worker.is_lent || worker.sent_to != nullptr || place == running.size() || free_workers == 0) continue;
    worker.sent_to = running[place];
    lacking[place]--;
    free_workers--;
    for_workers_.notify_all();
  }
}

/// DuckDB chooses whom it wakes, so there is a signal for each that is there. A later call makes up for one that a
/// quick thread has taken twice.
void Machine::RecallWorkers() {
  for (Worker& worker : workers_) {
    if (worker.is_lent || worker.host == nullptr || worker.host == worker.sent_to) continue;
    for (size_t signal = 0; signal < worker.host->visitors_; signal++) worker.stay->End();
  }
}

void Machine::LimitMemory() {
  const uint64_t all = Beyond(size_.memory, Beyond(RolesPresent(), size_.roles) * kRoleOverhead);
  std::vector<Tenant*> busy;
  size_t busy_roles = 0;
  uint64_t stuck = 0;
  for (Tenant* tenant : tenants_) {
    tenant->stuck_ = std::min(tenant->stuck_, tenant->database_.UsedMemory());
    if (tenant->busy_threads_ == 0) {
      stuck += tenant->stuck_;
      continue;
    }
    busy.push_back(tenant);
    busy_roles += tenant->terms_.use == Use::kRole ? 1 : 0;
  }
  if (busy.empty()) return;

  std::vector<MemoryClaim> claims;
  claims.reserve(busy.size());
  for (const Tenant* tenant : busy) {
    const uint64_t least = std::min(tenant->terms_.least_memory, all / std::max<size_t>(busy_roles, 1));
    claims.push_back({tenant->database_.UsedMemory(), tenant->database_.WorkingMemory(), tenant->limit_, least});
  }
  const uint64_t held_back = Beyond(std::min(size_.roles, roles_expected_), busy_roles) * size_.least_for_role;
  const std::vector<MemoryShare> shares =
      DivideMemory(Beyond(all, std::max(held_back, stuck)), MostMemoryForOne(size_.memory, size_.roles), claims);
  uint64_t for_idle = all;
  for (size_t each = 0; each < busy.size(); each++) {
    busy[each]->allowed_ = busy[each]->limit_ = shares[each].limit;
    busy[each]->database_.LimitMemory(shares[each].own, shares[each].limit);
    for_idle = Beyond(for_idle, claims[each].NeededWithin(shares[each].limit));
  }
  // An idle database keeps its limit, since workers may be computing ahead for a cursor.
  for (Tenant* tenant : tenants_) {
    if (tenant->busy_threads_ > 0) continue;
    tenant->allowed_ = for_idle;
    for_idle = Beyond(for_idle, tenant->database_.UsedMemory());
  }
}

Machine::Tenant::Tenant(const Terms& terms, DatabaseControls database) : terms_(terms), database_(database) {
  const std::lock_guard lock(terms_.machine->mutex_);
  terms_.machine->tenants_.push_back(this);
}

Machine::Tenant::~Tenant() {
  Machine& machine = *terms_.machine;
  std::unique_lock lock(machine.mutex_);
  machine.tenants_.remove(this);
  for (Worker& worker : machine.workers_) {
    if (worker.sent_to == this) worker.sent_to = nullptr;
  }
  for (machine.Divide(); visitors_ > 0; machine.RecallWorkers()) machine.tenant_left_.wait_for(lock, kTick);
}

Machine::Stalled::Stalled() : tenant_(busy_in) {
  if (tenant_ != nullptr) tenant_->stalled_threads_++;
}

Machine::Stalled::~Stalled() {
  if (tenant_ != nullptr) tenant_->stalled_threads_--;
}

Machine::Busy::Busy(Tenant* tenant) : outer_(std::exchange(busy_in, tenant)), tenant_(tenant) {
  if (tenant_ == nullptr) return;
  Machine& machine = *tenant_->terms_.machine;
  const std::lock_guard lock(machine.mutex_);
  tenant_->busy_threads_++;
  tenant_->stuck_ = 0;
  if (this_worker_ != nullptr && outer_ == nullptr) this_worker_->Lend(true);
  std::list<Tenant*>& tenants = machine.tenants_;
  tenants.splice(tenants.begin(), tenants, std::find(tenants.begin(), tenants.end(), tenant_));
  machine.Divide();
}

Machine::Busy::~Busy() {
  busy_in = outer_;
  if (tenant_ == nullptr) return;
  Machine& machine = *tenant_->terms_.machine;
  const std::lock_guard lock(machine.mutex_);
  tenant_->busy_threads_--;
  if (this_worker_ != nullptr && outer_ == nullptr) this_worker_->Lend(false);
  machine.Divide();
}

Machine::Turn::Turn() {
  if (busy_in == nullptr || busy_in->turns_at_once_ == 0) return;
  tenant_ = busy_in;
  std::unique_lock lock(tenant_->turns_mutex_);
  const uint64_t number = tenant_->turns_begun_++;
  tenant_->turn_ended_.wait_for(lock, kLongestWaitForTurn, [&] {
    const size_t at_once = tenant_->turns_at_once_;
    return at_once == 0 || number < tenant_->turns_ended_ + at_once;
  });
}

Machine::Turn::~Turn() {
  if (tenant_ == nullptr) return;
  const std::lock_guard lock(tenant_->turns_mutex_);
  tenant_->turns_ended_++;
  tenant_->turn_ended_.notify_all();
}

}  // namespace duckseal

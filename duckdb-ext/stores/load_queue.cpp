#include "stores/load_queue.hpp"

#include <algorithm>

namespace duckseal::stores {
namespace {

struct NoLongerWanted {};

}  // namespace

LoadQueue::LoadQueue(JobResources resources, std::function<void(const Progress&)> on_change)
    : resources_(std::move(resources)), on_change_(std::move(on_change)), thread_([this] { Work(); }) {}

LoadQueue::~LoadQueue() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    wanted_.clear();
    generation_++;
  }
  changed_.notify_all();
  thread_.join();
}

void LoadQueue::Consider(WantedTable& wanted, const std::shared_ptr<const Store>& store) {
  if (!store || wanted.progress.store || store->file->IsDamaged()) return;
  if (wanted.job.contents->Digest() == store->contents.Digest()) {
    wanted.progress = {1, store, ""};
    wanted.earlier.reset();
  } else if (wanted.job.contents->Follows(store->contents) &&
             (!wanted.earlier || store->revision >= wanted.earlier->revision)) {
    wanted.earlier = store;
  }
}

void LoadQueue::AddTo(std::vector<WantedTable>& all_wanted, const TableJob& job) {
  const auto is_same = [&](const WantedTable& other) { return other.job.contents->Digest() == job.contents->Digest(); };
  if (std::any_of(all_wanted.begin(), all_wanted.end(), is_same)) return;
  all_wanted.push_back({job, {}, nullptr, {}});
}

void LoadQueue::Add(const TableJob& job) {
  const std::lock_guard lock(mutex_);
  AddTo(wanted_, job);
  changed_.notify_all();
}

void LoadQueue::DropDamaged() {
  const std::lock_guard lock(mutex_);
  for (WantedTable& wanted : wanted_) {
    if (!wanted.progress.store || !wanted.progress.store->file->IsDamaged()) continue;
    wanted.progress = {};
    wanted.back_off.NoteFailure(Clock::now());
  }
}

bool LoadQueue::CloseChosen(uint64_t least_size) {
  const std::lock_guard lock(mutex_);
  uint64_t size = 0;
  for (const WantedTable& wanted : wanted_) {
    const std::shared_ptr<const Store>& store = wanted.progress.store ? wanted.progress.store : wanted.earlier;
    if (wanted.job.is_chosen && store) size += store->file->Size();
  }
  if (size < least_size) return false;
  for (WantedTable& wanted : wanted_) {
    if (!wanted.job.is_chosen) continue;
    wanted.progress = {0, nullptr, wanted.progress.problem};
    wanted.earlier.reset();
    wanted.was_sought = false;
  }
  return true;
}

void LoadQueue::Want(const std::vector<TableJob>& jobs) {
  std::vector<WantedTable> all_wanted;
  for (const TableJob& job : jobs) AddTo(all_wanted, job);
  const std::lock_guard lock(mutex_);
  for (WantedTable& wanted : all_wanted) {
    for (const WantedTable& old : wanted_) Consider(wanted, old.progress.store ? old.progress.store : old.earlier);
    // Neither the same unlock again nor an append makes room on a disk, so they do not cut a wait short.
    for (const WantedTable& old : wanted_) {
      if (wanted.progress.store || old.progress.problem.empty() || !wanted.job.contents->Follows(*old.job.contents))
        continue;
      wanted.progress.problem = old.progress.problem;
      wanted.back_off = old.back_off;
    }
  }
  wanted_.swap(all_wanted);
  generation_++;
  changed_.notify_all();
}

void LoadQueue::RunFirst(std::function<void()> task) { RunAt(Clock::now(), std::move(task)); }

void LoadQueue::RunAt(Clock::time_point time, std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.emplace(time, std::move(task));
  changed_.notify_all();
}

/// Those that come meanwhile wait for one table, so that they cannot keep the tables from ever loading.
void LoadQueue::RunTasks() {
  std::unique_lock lock(mutex_);
  decltype(tasks_) due;
  const Clock::time_point now = Clock::now();
  while (!tasks_.empty() && tasks_.begin()->first <= now) due.insert(tasks_.extract(tasks_.begin()));
  lock.unlock();
  for (const auto& task : due) {
    try {
      task.second();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the others still run, and an unlock repeats it
    }
  }
}

/// Of the tasks and the loads. The caller holds `mutex_`.
std::optional<Clock::time_point> LoadQueue::NextDue() const {
  std::optional<Clock::time_point> next;
  if (!tasks_.empty()) next = tasks_.begin()->first;
  for (const WantedTable& wanted : wanted_) {
    if (!wanted.progress.store) next = std::min(wanted.back_off.End(), next.value_or(Clock::time_point::max()));
  }
  return next;
}

Progress LoadQueue::Find(const std::string& digest) const {
  const std::lock_guard lock(mutex_);
  for (const WantedTable& wanted : wanted_) {
    if (wanted.job.contents->Digest() == digest) return wanted.progress;
  }
  return {};
}

/// A load goes on while any wanted table follows it, so that frequent appends do not keep it from ever finishing.
Progress LoadQueue::LoadOne(const WantedTable& wanted) try {
  uint64_t checked_generation = 0;
  const auto on_progress = [&](double done) {
    const std::lock_guard lock(mutex_);
    const auto follows = [&](const WantedTable& other) { return other.job.contents->Follows(*wanted.job.contents); };
    const bool has_changed = std::exchange(checked_generation, generation_) != generation_;
    if (has_changed && std::none_of(wanted_.begin(), wanted_.end(), follows)) throw NoLongerWanted();
    for (WantedTable& other : wanted_) {
      if (other.job.contents->Digest() == wanted.job.contents->Digest()) other.progress.done = done;
    }
  };
  return {1, Load(wanted.job, wanted.earlier, resources_, on_progress), ""};
} catch (const NoLongerWanted&) {
  return {};
} catch (const std::exception& error) {
  return {0, nullptr, ReasonOf(error)};
}

/// No table's store waits for another table's load. Returns false if all have been sought.
bool LoadQueue::ReopenOne(std::unique_lock<std::mutex>& lock) {
  const auto is_unsought = [](const WantedTable& each) { return !each.progress.store && !each.was_sought; };
  const auto found = std::find_if(wanted_.begin(), wanted_.end(), is_unsought);
  if (found == wanted_.end()) return false;
  found->was_sought = true;
  const TableJob job = found->job;
  lock.unlock();
  std::shared_ptr<const Store> store;
  try {
    store = Reopen(job, *resources_.store_folder);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its load will say what is wrong
  }
  lock.lock();
  for (WantedTable& wanted : wanted_) Consider(wanted, store);
  lock.unlock();
  if (store) on_change_({});
  return true;
}

void LoadQueue::LoadFirst(std::unique_lock<std::mutex>& lock, WantedTable chosen) {
  lock.unlock();
  const Clock::time_point began = Clock::now();
  const Progress outcome = LoadOne(chosen);
  chosen.earlier.reset();
  lock.lock();
  for (WantedTable& wanted : wanted_) {
    Consider(wanted, outcome.store);
    if (outcome.problem.empty() || wanted.progress.store || !wanted.job.contents->Follows(*chosen.job.contents))
      continue;
    wanted.progress = outcome;
    wanted.earlier.reset();
    wanted.back_off.NoteFailure(began);
  }
  lock.unlock();
  on_change_(outcome);
}

void LoadQueue::Work() {
  const auto is_open = [](const WantedTable& wanted) { return !wanted.progress.store && wanted.back_off.IsOver(); };
  // Those that have never failed go first.
  const auto goes_before = [](const WantedTable& one, const WantedTable& other) {
    return std::pair(one.progress.store != nullptr, one.back_off.End()) <
           std::pair(other.progress.store != nullptr, other.back_off.End());
  };
  for (;;) {
    try {
      RunTasks();
      std::unique_lock lock(mutex_);
      if (is_stopping_) return;
      if (ReopenOne(lock)) continue;
      const auto first = std::min_element(wanted_.begin(), wanted_.end(), goes_before);
      if (first == wanted_.end() || !is_open(*first)) {
        if (const auto due = NextDue()) {
          changed_.wait_until(lock, *due);
        } else {
          changed_.wait(lock);
        }
        continue;
      }
      LoadFirst(lock, *first);
    } catch (const std::bad_alloc&) {  // Queries have taken the heap for now.
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

}  // namespace duckseal::stores

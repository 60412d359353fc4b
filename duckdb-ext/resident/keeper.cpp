#include "resident/keeper.hpp"

#include <algorithm>

namespace duckseal::resident {
namespace {

struct NoLongerWanted {};

}  // namespace

Keeper::Keeper(Workplace place, std::function<void(const Progress&)> on_change)
    : place_(std::move(place)), on_change_(std::move(on_change)), thread_([this] { Work(); }) {}

Keeper::~Keeper() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    wishes_.clear();
    generation_++;
  }
  changed_.notify_all();
  thread_.join();
}

void Keeper::Consider(Wish& wish, const std::shared_ptr<const Store>& store) {
  if (!store || wish.progress.store) return;
  if (wish.contents.Digest() == store->contents.Digest()) {
    wish.progress = {1, store, ""};
    wish.earlier.reset();
  } else if (wish.contents.Extends(store->contents) &&
             (!wish.earlier || store->contents.Extends(wish.earlier->contents))) {
    wish.earlier = store;
  }
}

void Keeper::Want(const std::vector<Job>& jobs) {
  std::vector<Wish> wishes;
  for (const Job& job : jobs) {
    Contents contents(*job.catalog, job.table);
    const auto is_same = [&](const Wish& other) { return other.contents.Digest() == contents.Digest(); };
    if (std::any_of(wishes.begin(), wishes.end(), is_same)) continue;
    wishes.push_back({job, std::move(contents), {}, nullptr, {}});
  }
  const std::lock_guard lock(mutex_);
  for (Wish& wish : wishes) {
    for (const Wish& old : wishes_) Consider(wish, old.progress.store ? old.progress.store : old.earlier);
    // Neither the same release again nor an append makes room on a disk, so they do not cut a wait short.
    for (const Wish& old : wishes_) {
      if (wish.progress.store || old.progress.problem.empty() || !wish.contents.Extends(old.contents)) continue;
      wish.progress.problem = old.progress.problem;
      wish.back_off = old.back_off;
    }
  }
  wishes_.swap(wishes);
  generation_++;
  changed_.notify_all();
}

void Keeper::RunFirst(std::function<void()> errand) { RunAt(Clock::now(), std::move(errand)); }

void Keeper::RunAt(Clock::time_point time, std::function<void()> errand) {
  const std::lock_guard lock(mutex_);
  errands_.emplace(time, std::move(errand));
  changed_.notify_all();
}

/// Those that come meanwhile wait for one table, so that they cannot keep the tables from ever loading.
void Keeper::RunErrands() {
  std::unique_lock lock(mutex_);
  decltype(errands_) due;
  const Clock::time_point now = Clock::now();
  while (!errands_.empty() && errands_.begin()->first <= now) due.insert(errands_.extract(errands_.begin()));
  lock.unlock();
  for (const auto& errand : due) errand.second();
}

/// Of the errands and the loads. The caller holds `mutex_`.
std::optional<Clock::time_point> Keeper::NextDue() const {
  std::optional<Clock::time_point> next;
  if (!errands_.empty()) next = errands_.begin()->first;
  for (const Wish& wish : wishes_) {
    if (!wish.progress.store) next = std::min(wish.back_off.End(), next.value_or(Clock::time_point::max()));
  }
  return next;
}

Progress Keeper::Find(const std::string& digest) const {
  const std::lock_guard lock(mutex_);
  for (const Wish& wish : wishes_) {
    if (wish.contents.Digest() == digest) return wish.progress;
  }
  return {};
}

/// A load goes on while any wish extends it, so that frequent appends do not keep it from ever finishing.
Progress Keeper::LoadOne(const Wish& wish) try {
  uint64_t checked_generation = 0;
  const auto on_progress = [&](double done) {
    const std::lock_guard lock(mutex_);
    const auto extends = [&](const Wish& other) { return other.contents.Extends(wish.contents); };
    const bool has_changed = std::exchange(checked_generation, generation_) != generation_;
    if (has_changed && std::none_of(wishes_.begin(), wishes_.end(), extends)) throw NoLongerWanted();
    for (Wish& other : wishes_) {
      if (other.contents.Digest() == wish.contents.Digest()) other.progress.done = done;
    }
  };
  return {1, Load(wish.job, wish.earlier.get(), place_, on_progress), ""};
} catch (const NoLongerWanted&) {
  return {};
} catch (const std::exception& error) {
  return {0, nullptr, ReasonOf(error)};
}

void Keeper::Work() {
  const auto is_open = [](const Wish& wish) { return !wish.progress.store && wish.back_off.IsOver(); };
  // Those that have never failed go first.
  const auto goes_before = [](const Wish& one, const Wish& other) {
    return std::pair(one.progress.store != nullptr, one.back_off.End()) <
           std::pair(other.progress.store != nullptr, other.back_off.End());
  };
  for (;;) {
    try {
      RunErrands();
      std::unique_lock lock(mutex_);
      if (is_stopping_) return;
      const auto first = std::min_element(wishes_.begin(), wishes_.end(), goes_before);
      if (first == wishes_.end() || !is_open(*first)) {
        if (const auto due = NextDue()) {
          changed_.wait_until(lock, *due);
        } else {
          changed_.wait(lock);
        }
        continue;
      }
      const Wish chosen = *first;
      lock.unlock();
      const Clock::time_point began = Clock::now();
      const Progress outcome = LoadOne(chosen);
      lock.lock();
      for (Wish& wish : wishes_) {
        Consider(wish, outcome.store);
        if (outcome.problem.empty() || wish.progress.store || !wish.contents.Extends(chosen.contents)) continue;
        wish.progress = outcome;
        wish.earlier.reset();
        wish.back_off.NoteFailure(began);
      }
      lock.unlock();
      on_change_(outcome);
    } catch (const std::bad_alloc&) {  // Queries have taken the heap for now.
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

}  // namespace duckseal::resident

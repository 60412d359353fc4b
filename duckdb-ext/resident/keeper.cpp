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
    if (std::none_of(wishes.begin(), wishes.end(), is_same)) wishes.push_back({job, std::move(contents), {}, nullptr});
  }
  const std::lock_guard lock(mutex_);
  for (Wish& wish : wishes) {
    for (const Wish& old : wishes_) Consider(wish, old.progress.store ? old.progress.store : old.earlier);
  }
  wishes_.swap(wishes);
  generation_++;
  changed_.notify_all();
}

void Keeper::RunFirst(std::function<void()> errand) {
  const std::lock_guard lock(mutex_);
  errands_.push_back(std::move(errand));
  changed_.notify_all();
}

/// Those that come meanwhile wait for one table, so that they cannot keep the tables from ever loading.
void Keeper::RunErrands() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> errands = std::exchange(errands_, {});
  lock.unlock();
  for (const auto& errand : errands) errand();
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
  const auto is_open = [](const Wish& wish) { return !wish.progress.store && wish.progress.problem.empty(); };
  for (;;) {
    try {
      RunErrands();
      std::unique_lock lock(mutex_);
      const auto has_wish = [&] { return std::any_of(wishes_.begin(), wishes_.end(), is_open); };
      if (is_stopping_) return;
      if (!has_wish()) {
        changed_.wait(lock, [&] { return is_stopping_ || !errands_.empty() || has_wish(); });
        continue;
      }
      const Wish chosen = *std::find_if(wishes_.begin(), wishes_.end(), is_open);
      lock.unlock();
      const Progress outcome = LoadOne(chosen);
      lock.lock();
      for (Wish& wish : wishes_) {
        Consider(wish, outcome.store);
        if (outcome.problem.empty() || wish.contents.Digest() != chosen.contents.Digest()) continue;
        wish.progress = outcome;
        wish.earlier.reset();
      }
      lock.unlock();
      on_change_(outcome);
    } catch (const std::bad_alloc&) {  // Queries have taken the heap for now.
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

}  // namespace duckseal::resident

#include "server/custody/permits.hpp"

#include <memory>
#include <thread>

namespace duckseal::custody {
namespace {

/// The waiting is counted, and not timed, since the clock may stand still.
constexpr int kMostWaits = 2000;
constexpr std::chrono::milliseconds kOneWait{5};
constexpr std::chrono::seconds kLongestPause{1};

}  // namespace

Permits::Verdict Permits::Ask(const User& user, const std::string& query, const std::function<void()>& while_waiting) {
  std::unique_lock lock(mutex_);
  const uint64_t id = ++last_id_;
  waiting_[id] = {{id, user, query}, std::nullopt};
  lock.unlock();
  const auto withdraw = [id](Permits* self) {
    const std::lock_guard again(self->mutex_);
    self->waiting_.erase(id);
  };
  const std::unique_ptr<Permits, decltype(withdraw)> withdrawal(this, withdraw);
  return Await(id, while_waiting);
}

bool Permits::AwaitService(const std::function<void()>& while_waiting) const {
  for (int waits = 0; waits < kMostWaits; waits++) {
    while_waiting();
    std::unique_lock lock(mutex_);
    if (last_asked_ && std::chrono::steady_clock::now() - *last_asked_ < kLongestPause) return true;
    lock.unlock();
    std::this_thread::sleep_for(kOneWait);
  }
  return false;
}

Permits::Verdict Permits::Await(uint64_t id, const std::function<void()>& while_waiting) const {
  for (int waits = 0; waits < kMostWaits; waits++) {
    while_waiting();
    std::this_thread::sleep_for(kOneWait);
    const std::lock_guard lock(mutex_);
    if (const std::optional<Verdict> verdict = waiting_.at(id).verdict) return *verdict;
  }
  return Verdict::kNotNow;
}

std::vector<Permits::Request> Permits::Unanswered() {
  std::vector<Request> requests;
  const std::lock_guard lock(mutex_);
  last_asked_ = std::chrono::steady_clock::now();
  for (const auto& [id, waiting] : waiting_) {
    if (!waiting.verdict) requests.push_back(waiting.request);
  }
  return requests;
}

void Permits::Answer(uint64_t id, Verdict verdict) {
  const std::lock_guard lock(mutex_);
  const auto found = waiting_.find(id);
  if (found != waiting_.end() && !found->second.verdict) found->second.verdict = verdict;
}

}  // namespace duckseal::custody

#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/custody/policy.hpp"

namespace duckseal::custody {

/// Calls of approved queries that have `max_calls`. A server cannot count them, since the host can restart it or run
/// another. So each waits here until the owner's service has counted it.
class Permits {
 public:
  struct Request {
    uint64_t id = 0;
    User user;
    std::string query;
  };

  /// As in duckseal/owner/calls.py.
  enum class Verdict : uint8_t { kGranted, kUsedUp, kNotNow };

  /// Waits for the service's answer, but not for long. `while_waiting` may throw.
  Verdict Ask(const User& user, const std::string& query, const std::function<void()>& while_waiting);

  /// Returns whether a service has lately asked for calls, or does so soon.
  bool AwaitService(const std::function<void()>& while_waiting) const;

  /// For the owner's service, which asks many times a second.
  std::vector<Request> Unanswered();
  /// One for a call that has stopped waiting is ignored.
  void Answer(uint64_t id, Verdict verdict);

 private:
  struct Waiting {
    Request request;
    std::optional<Verdict> verdict;
  };

  Verdict Await(uint64_t id, const std::function<void()>& while_waiting) const;

  mutable std::mutex mutex_;
  std::map<uint64_t, Waiting> waiting_;
  uint64_t last_id_ = 0;
  std::optional<std::chrono::steady_clock::time_point> last_asked_;
};

}  // namespace duckseal::custody

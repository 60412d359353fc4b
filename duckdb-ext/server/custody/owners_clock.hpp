#pragma once

#include <chrono>
#include <cstdint>

namespace duckseal::custody {

/// The owner's time, in milliseconds since 1970. It runs on from the last unlock, so the host's date plays no part.
/// The host can still slow it or stop it.
class OwnersClock {
 public:
  OwnersClock() = default;
  explicit OwnersClock(int64_t now) : told_(now) {}

  int64_t Now() const {
    return told_ + std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - heard_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  int64_t told_ = 0;
  Clock::time_point heard_ = Clock::now();
};

}  // namespace duckseal::custody

#pragma once

#include <chrono>
#include <cstdint>

namespace duckseal::custody {

/// The owner's time, in milliseconds since 1970. It runs on from the last unlock, so the host's date plays no part.
/// The host can still slow it or stop it.
class OwnersClock {
 public:
  using Clock = std::chrono::steady_clock;

  OwnersClock() : OwnersClock(0) {}
  explicit OwnersClock(int64_t told, Clock::time_point heard = Clock::now()) : told_(told), heard_(heard) {}

  int64_t Now() const {
    return told_ + std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - heard_).count();
  }

 private:
  int64_t told_;
  Clock::time_point heard_;
};

}  // namespace duckseal::custody

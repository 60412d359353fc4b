#pragma once

#include <algorithm>
#include <chrono>

namespace duckseal::stores {

using Clock = std::chrono::steady_clock;

/// When to try a failed load again. An attempt may fill the disk that others spill to, so each wait is twice the last,
/// and a long load waits longer.
class BackOff {
 public:
  static constexpr std::chrono::seconds kShortest{1};

  /// Of an attempt that has just ended.
  void NoteFailure(Clock::time_point began) {
    const Clock::time_point now = Clock::now();
    const Clock::duration taken = now - began;
    wait_ = std::clamp(2 * wait_, std::max<Clock::duration>(kShortest, taken),
                       std::max<Clock::duration>(kLongest, kLongestInAttempts * taken));
    end_ = now + wait_;
  }

  Clock::time_point End() const { return end_; }
  bool IsOver() const { return Clock::now() >= end_; }

 private:
  static constexpr std::chrono::minutes kLongest{5};
  static constexpr int kLongestInAttempts = 10;

  Clock::duration wait_{0};
  Clock::time_point end_ = Clock::time_point::min();
};

}  // namespace duckseal::stores

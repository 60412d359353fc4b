#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

namespace duckseal::custody {

/// How long an instance may go on without hearing from the owner. It gets no keys before its first
/// renewal.
///
/// A renewal counts from the moment of its challenge, so holding one back gains the host nothing. The host controls
/// the clock, which leaves the number of statements as the only guarantee.
class Lease {
 public:
  using Clock = std::chrono::steady_clock;

  struct Terms {
    std::chrono::seconds time{};
    uint64_t statements = 0;
  };

  struct Challenge {
    /// Random, in hex.
    std::string value;
    Clock::time_point made;
    /// How many statements had run by then.
    uint64_t spent = 0;
  };

  Challenge NewChallenge() const;
  /// Throws if the lease has lapsed, or a later challenge has been answered.
  void Renew(const Challenge& answered, Terms terms);

  /// Counts one statement. If none is left it waits a little for a renewal, and then throws, and the lease has lapsed.
  void Spend();
  /// Once true, it stays so.
  bool HasLapsed();
  /// Whether half of its statements are gone.
  bool IsRunningLow() const;
  /// Nothing, if there is no lease.
  std::optional<Terms> Left() const;
  uint64_t Spent() const;

 private:
  struct Granted {
    Challenge start;
    Terms terms;
  };

  bool HasLapsedLocked();
  bool TrySpend();

  mutable std::mutex mutex_;
  std::optional<Granted> granted_;
  uint64_t spent_ = 0;
  bool has_lapsed_ = false;
};

}  // namespace duckseal::custody

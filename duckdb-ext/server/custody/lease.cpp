#include "server/custody/lease.hpp"

#include <algorithm>
#include <thread>

#include "core/base/sql_error.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal::custody {
namespace {

/// The waiting is counted, and not timed, since the clock may stand still.
constexpr int kMostWaits = 1000;
constexpr std::chrono::milliseconds kOneWait{5};

}  // namespace

Lease::Challenge Lease::NewChallenge() const { return {Hex(RandomBytes(16)), Clock::now(), Spent()}; }

void Lease::Renew(const Challenge& answered, Terms terms) {
  const std::lock_guard lock(mutex_);
  if (HasLapsedLocked()) throw Error("the lease has lapsed, and the server is locking itself");
  if (granted_ && answered.spent < granted_->start.spent) throw Error("a later challenge has been answered");
  granted_ = {answered, terms};
}

bool Lease::HasLapsedLocked() {
  has_lapsed_ = has_lapsed_ || (granted_ && Clock::now() - granted_->start.made >= granted_->terms.time);
  return has_lapsed_;
}

bool Lease::HasLapsed() {
  const std::lock_guard lock(mutex_);
  return HasLapsedLocked();
}

bool Lease::TrySpend() {
  const std::lock_guard lock(mutex_);
  if (HasLapsedLocked() || (granted_ && spent_ - granted_->start.spent >= granted_->terms.statements)) return false;
  spent_++;
  return true;
}

void Lease::Spend() {
  for (int waits = 0; waits < kMostWaits && !HasLapsed(); waits++) {
    if (TrySpend()) return;
    std::this_thread::sleep_for(kOneWait);
  }
  const std::lock_guard lock(mutex_);
  has_lapsed_ = true;
  throw SqlError("57P03", "nothing was run, because the data owner has not renewed the server's lease");
}

bool Lease::IsRunningLow() const {
  const std::lock_guard lock(mutex_);
  return granted_ && 2 * (spent_ - granted_->start.spent) >= granted_->terms.statements;
}

std::optional<Lease::Terms> Lease::Left() const {
  const std::lock_guard lock(mutex_);
  if (!granted_) return std::nullopt;
  const auto passed = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - granted_->start.made);
  const Terms& terms = granted_->terms;
  return Terms{terms.time - std::min(terms.time, passed),
               terms.statements - std::min(terms.statements, spent_ - granted_->start.spent)};
}

uint64_t Lease::Spent() const {
  const std::lock_guard lock(mutex_);
  return spent_;
}

}  // namespace duckseal::custody

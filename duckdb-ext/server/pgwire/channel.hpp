#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/base/sql_error.hpp"
#include "core/crypto/secret.hpp"

namespace duckseal::postgres {

using Clock = std::chrono::steady_clock;

/// Of an analyst. CopyData may be larger, and is read in pieces.
constexpr size_t kLargestMessage = size_t{1} << 20U;

/// The peer is gone, or has been told to go.
struct Disconnected {};

/// A client's connection, as the thread that serves it sees it.
class Channel {
 public:
  struct Frame {
    char type;
    /// It may hold keys.
    Secret body;
  };

  virtual ~Channel() = default;

  virtual Frame ReadFrame(size_t largest) = 0;
  /// Messages gather here until `Flush`.
  std::string out;
  /// Once the connection is to end, this sends nothing and throws.
  virtual void Flush() = 0;

  /// Ends the connection unless another deadline is set first.
  virtual void EndAfter(Clock::duration time, StopReason reason) = 0;
  /// Marks a query as running. It is cancelled when its time is up.
  virtual void BeginQuery(Clock::duration time) = 0;
  /// Cancels the running statement after that time, as `statement_timeout` does. Zero lifts the limit.
  virtual void LimitStatement(Clock::duration time) = 0;
  /// Throws if the running query was cancelled, or the connection is to end.
  virtual void CheckCancelled() = 0;
  /// Other threads call `interrupt` to stop the running query.
  virtual void SetInterrupt(std::function<void()> interrupt) = 0;
};

}  // namespace duckseal::postgres

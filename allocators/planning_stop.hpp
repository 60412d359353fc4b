#pragma once

// DuckDB seldom looks for an interrupt while it parses, binds and optimises, and `memory_limit` counts none of that.
// But it allocates all the time, so `operator new` stops it, by the exception that a full heap would cause.

#include <atomic>
#include <cstdint>

namespace duckseal::planning_stop {

struct Watch {
  /// Another thread adds one every so often, for as long as it wants the statement to stop.
  std::atomic<uint32_t> requests{0};
  /// How much the planning may allocate and not free.
  int64_t most_bytes = 0;

  // The library sets these. DuckDB swallows some exceptions, so the caller goes by them.
  int64_t bytes_at_start = 0;
  bool was_stopped = false;
  bool was_too_large = false;
};

}  // namespace duckseal::planning_stop

// Weak, since only a server has the library.
extern "C" __attribute__((weak, visibility("default"))) duckseal::planning_stop::Watch* duckseal_watch_planning(
    duckseal::planning_stop::Watch* watch, bool is_start);

namespace duckseal::planning_stop {

/// Puts this thread under a watch, or under none. Returns the one until now.
inline Watch* Exchange(Watch* watch, bool is_start = false) {
  return duckseal_watch_planning == nullptr ? nullptr : duckseal_watch_planning(watch, is_start);
}

/// For code that tries something and goes on if it fails.
inline bool HasStoppedThisThread() {
  Watch* const watch = Exchange(nullptr);
  Exchange(watch);
  return watch != nullptr && (watch->was_stopped || watch->was_too_large);
}

/// For `operator new`. Only inside the library.
void ThrowIfDue();

}  // namespace duckseal::planning_stop

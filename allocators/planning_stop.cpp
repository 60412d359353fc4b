#include "allocators/planning_stop.hpp"

#include <exception>
#include <new>
#include <utility>

#include "allocators/heap_meters.hpp"

using duckseal::heap_meters::NetBytesOfThread;
using duckseal::planning_stop::Watch;

namespace {

/// Until then DuckDB has the chance to stop by itself, which nearly every statement does.
constexpr uint32_t kRequestsToStop = 3;

thread_local Watch* watched __attribute__((tls_model("initial-exec")));

class Stopped final : public std::bad_alloc {
 public:
  const char* what() const noexcept override { return "The planning of the statement was stopped"; }
};

}  // namespace

Watch* duckseal_watch_planning(Watch* watch, bool is_start) {
  if (is_start) watch->bytes_at_start = NetBytesOfThread();
  return std::exchange(watched, watch);
}

void duckseal::planning_stop::ThrowIfDue() {
  Watch* const watch = watched;
  if (watch == nullptr) return;
  const bool is_too_large = NetBytesOfThread() - watch->bytes_at_start > watch->most_bytes;
  if (!is_too_large && watch->requests.load(std::memory_order_relaxed) < kRequestsToStop) return;
  // Counting starts again, so that what follows an error has the time to clean up.
  watch->requests = 0;
  if (std::uncaught_exceptions() > 0 || std::current_exception()) return;
  (is_too_large ? watch->was_too_large : watch->was_stopped) = true;
  throw Stopped();
}

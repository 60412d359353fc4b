#pragma once

// The time since 1970, as the host tells it. It can say anything, so no right or secret may depend on these.

#include <chrono>
#include <cstdint>

namespace duckseal {

inline int64_t HostMicros() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

inline int64_t HostSeconds() { return HostMicros() / 1'000'000; }

}  // namespace duckseal

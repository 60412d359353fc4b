#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace duckseal {

/// By how much `amount` exceeds `mark`, or zero.
constexpr uint64_t Beyond(uint64_t amount, uint64_t mark) { return amount - std::min(amount, mark); }

/// For a message. It rounds up, so that something never shows as nothing.
inline std::string InMib(uint64_t bytes) {
  constexpr uint64_t kMib = uint64_t{1} << 20U;
  return std::to_string(bytes / kMib + (bytes % kMib > 0 ? 1 : 0)) + " MiB";
}

}  // namespace duckseal

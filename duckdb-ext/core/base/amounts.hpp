#pragma once

#include <algorithm>
#include <cstdint>

namespace duckseal {

/// By how much `amount` exceeds `mark`, or zero.
constexpr uint64_t Beyond(uint64_t amount, uint64_t mark) { return amount - std::min(amount, mark); }

}  // namespace duckseal

#include "core/dataset/ranges.hpp"

namespace duckseal {

// NOLINTNEXTLINE(misc-no-recursion): ConditionsOf limits the depth
bool Condition::MayHoldIn(const Range& range) const {
  if (kind == Kind::kAllOf || kind == Kind::kAnyOf) {
    const bool needs_all = kind == Kind::kAllOf;
    for (const Condition& part : parts) {
      if (part.MayHoldIn(range) != needs_all) return !needs_all;
    }
    return needs_all;
  }
  if (range.kind == Range::Kind::kOnlyNulls) return false;
  const bool is_comparable = range.least.index() == constant.index() && range.most.index() == constant.index();
  if (range.kind == Range::Kind::kUnknown || !is_comparable) return true;
  switch (kind) {
    case Kind::kLess:
      return range.least < constant;
    case Kind::kAtMost:
      return range.least <= constant;
    case Kind::kGreater:
      return range.most > constant;
    case Kind::kAtLeast:
      return range.most >= constant;
    default:
      return range.least <= constant && constant <= range.most;
  }
}

}  // namespace duckseal

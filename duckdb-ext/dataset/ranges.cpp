#include "dataset/ranges.hpp"

#include <algorithm>

namespace duckseal {

bool Condition::MayHoldIn(const Range& range) const {
  const auto may_hold = [&](const Condition& part) { return part.MayHoldIn(range); };
  if (kind == Kind::kAllOf) return std::all_of(parts.begin(), parts.end(), may_hold);
  if (kind == Kind::kAnyOf) return std::any_of(parts.begin(), parts.end(), may_hold);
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

#pragma once

// The bounds of a column's values in one file, and the filters that they can rule out.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace duckseal {

/// A value as DuckDB holds it: dates, times and decimals are counts of their unit, and text is compared by its bytes.
using Bound = std::variant<int64_t, double, std::string>;

struct Range {
  enum class Kind : uint8_t { kUnknown, kOnlyNulls, kBounded };

  Kind kind = Kind::kUnknown;
  Bound least;
  Bound most;
};

/// Something that holds of a column's value in every row that a filter lets through.
struct Condition {
  enum class Kind : uint8_t { kAllOf, kAnyOf, kEqual, kLess, kAtMost, kGreater, kAtLeast };

  /// The default, all of nothing, always holds.
  Kind kind = Kind::kAllOf;
  /// What the column is compared with.
  Bound constant;
  std::vector<Condition> parts;

  /// False only if it holds for no value in the range.
  bool MayHoldIn(const Range& range) const;
};

}  // namespace duckseal

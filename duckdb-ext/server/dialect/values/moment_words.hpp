#pragma once

// The text of a date, a time or an interval, divided into words as PostgreSQL divides it.

#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

struct MomentWord {
  enum class Kind : uint8_t {
    /// Digits, with at most one point.
    kNumber,
    /// A number with colons.
    kClock,
    /// A sign, and then a number or a clock.
    kSigned,
    /// Letters, perhaps after a sign.
    kName,
    /// Several parts with marks between them: `1999-jan-08`, `1-2` or `europe/berlin`.
    kJoined,
  };

  Kind kind;
  /// In lower case, and never empty.
  std::string text;
};

/// None if the text is too long for any value, or has a character that none can have.
std::vector<MomentWord> MomentWords(Bytes text);

struct WrittenClock {
  int64_t hours = 0;
  int64_t minutes = 0;
  int64_t seconds = 0;
  /// The digits after the point.
  std::string fraction;

  /// Two parts are hours and minutes, unless there is a fraction or `starts_with_minutes`.
  static std::optional<WrittenClock> Parse(Bytes text, bool starts_with_minutes = false);
  /// Of the seconds and their fraction.
  int64_t Micros() const;
};

/// Nothing, unless it is digits only, and at most 2^63 - 1.
std::optional<int64_t> ParseCount(Bytes digits);
/// Takes the digits after a point.
double FractionOf(Bytes digits);
/// From 1. Takes a whole name or its usual short form.
std::optional<int> MonthNamed(Bytes name);
bool IsWeekdayName(Bytes name);

}  // namespace duckseal::postgres

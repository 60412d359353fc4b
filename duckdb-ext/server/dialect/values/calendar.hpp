#pragma once

// Dates, times and intervals, between DuckDB's spelling and PostgreSQL's.

#include <optional>
#include <string>

#include "core/base/bytes.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// Rounds down, also below zero. `divisor` is positive.
constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// A day of the Gregorian calendar, which is taken to have always been in use.
struct Day {
  /// 0 is 1 BC.
  int64_t year;
  int month;
  int day;
  /// From 1.
  int day_of_year;
  /// 0 is Sunday.
  int weekday;

  static Day Since1970(int64_t days);
};

struct Interval {
  int32_t months;
  int32_t days;
  int64_t micros;
};

// These four give text that DuckDB reads.
std::string DateText(int64_t days_since_2000);
std::string TimeText(int64_t micros);
std::string TimestampText(int64_t micros_since_2000);
std::string IntervalText(const Interval& interval);
/// "+05:30", with seconds if there are any.
std::string OffsetText(int64_t seconds_east);

/// The offset, such as "-08", that PostgreSQL takes an abbreviation such as "PST" for. DuckDB takes some for other
/// places.
std::optional<std::string> AbbreviatedOffset(Bytes name);

/// Takes DuckDB's text for a date, a time or a timestamp. Nanoseconds are cut off, so nothing moves to the next day.
void AppendMoment(std::string& out, Bytes text);
/// In PostgreSQL's own style, or in that of ISO 8601.
void AppendInterval(std::string& out, const Interval& interval, bool is_iso);

/// Takes PostgreSQL's text for a value of one of the date and time types. As there, a type without a time zone ignores
/// an offset. Text of an unknown form is left for DuckDB to judge.
std::string MomentForDuckDb(Oid type, Bytes text);
std::string IntervalForDuckDb(Bytes text);

}  // namespace duckseal::postgres

#pragma once

// Dates, times and intervals, between DuckDB's spelling and PostgreSQL's.

#include <string>
#include <vector>

#include "core/base/bytes.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
constexpr int64_t kJulianDayOf1970 = 2'440'588;

/// Rounds down, also below zero. `divisor` is positive.
constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t FloorRemainder(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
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
  /// The Thursday of that day's week. The ISO week belongs to its year.
  static Day ThursdayOf(int64_t days);
  /// 1 is Monday.
  int IsoWeekday() const { return weekday == 0 ? 7 : weekday; }
  /// The first has the first seven days of the year.
  int Week() const { return (day_of_year - 1) / 7 + 1; }
};

/// `month` is from 1 to 12.
int64_t DaysSince1970(int64_t year, int64_t month, int64_t day);
int DaysInMonth(int64_t year, int64_t month);

/// In English and in lower case, from January and from Sunday.
const std::vector<Bytes>& MonthNames();
const std::vector<Bytes>& WeekdayNames();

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

/// Takes DuckDB's text for a date, a time or a timestamp. Nanoseconds are cut off, so nothing moves to the next day.
void AppendMoment(std::string& out, Bytes text);
/// In PostgreSQL's own style, or in that of ISO 8601.
void AppendInterval(std::string& out, const Interval& interval, bool is_iso);

}  // namespace duckseal::postgres

#pragma once

// The units of `extract`, `date_trunc` and intervals.

#include <optional>

#include "server/dialect/values/calendar.hpp"

namespace duckseal::postgres {

/// Those up to the millennium are lengths of time, and are in their order.
enum class TimeUnit : uint8_t {
  kMicrosecond,
  kMillisecond,
  kSecond,
  kMinute,
  kHour,
  kDay,
  kWeek,
  kMonth,
  kQuarter,
  kYear,
  kDecade,
  kCentury,
  kMillennium,
  kIsoYear,
  kJulian,
  kEpoch,
  kWeekday,
  kIsoWeekday,
  kDayOfYear,
  kZone,
  kZoneHour,
  kZoneMinute,
};

/// Takes any of PostgreSQL's spellings.
std::optional<TimeUnit> FindTimeUnit(Bytes name);
/// The same, but it throws for another name.
TimeUnit TimeUnitNamed(Bytes name);
/// A spelling that DuckDB knows too.
std::string NameOf(TimeUnit unit);
/// For a unit up to the day.
int64_t MicrosPer(TimeUnit unit);
/// For a unit from the month to the millennium.
int64_t MonthsPer(TimeUnit unit);

int64_t Truncated(TimeUnit unit, int64_t local);
Interval Truncated(TimeUnit unit, const Interval& interval);

// A field is a whole number: seconds, milliseconds, the epoch and the Julian date are given in microseconds.

int64_t FieldOfTime(TimeUnit unit, int64_t micros);
/// Of an infinite moment, a field that grows with it is that same number, and any other is null.
std::optional<int64_t> FieldOfMoment(TimeUnit unit, int64_t local);
std::optional<int64_t> FieldOfInstant(TimeUnit unit, int64_t instant, int64_t local);
int64_t FieldOfInterval(TimeUnit unit, const Interval& interval);

/// There is no year 0, so the one before 1 is -1. So it is with centuries and millennia.
constexpr int64_t WithoutZero(int64_t count) { return count > 0 ? count : count - 1; }

}  // namespace duckseal::postgres

#pragma once

// Arithmetic on dates, timestamps and intervals. A *moment* is a timestamp's microseconds since 1970. It is *local* if
// it is what a clock shows, and an *instant* if it is in UTC.

#include <optional>

#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/natural.hpp"

namespace duckseal::postgres {

/// As DuckDB has them. Their negatives are -infinity.
constexpr int64_t kInfiniteMoment = INT64_MAX;
constexpr int32_t kInfiniteDate = INT32_MAX;
constexpr bool IsFiniteMoment(int64_t moment) { return moment < kInfiniteMoment && moment > -kInfiniteMoment; }
constexpr bool IsFiniteDate(int32_t days) { return days < kInfiniteDate && days > -kInfiniteDate; }

// These throw for what is beyond PostgreSQL's range.
int64_t CheckedMoment(Int128 moment);
int32_t CheckedDate(int64_t days);
Interval CheckedInterval(Int128 months, Int128 days, Int128 micros);
inline int64_t MomentAt(int64_t days, int64_t micros) { return CheckedMoment(Int128{days} * kMicrosPerDay + micros); }

/// Nothing if there is no such day. 0 is 1 BC.
std::optional<int64_t> ExistingDay(int64_t year, int64_t month, int64_t day);
/// Nothing if there is no such time. There are a 60th second, and 24:00:00.
std::optional<int64_t> ExistingTime(int64_t hour, int64_t minute, int64_t micros);

/// Adds months, then days and then time. A day beyond the end of a month becomes its last.
int64_t Shifted(int64_t local, const Interval& interval);
Interval Negated(const Interval& interval);
/// In days of 24 hours, and time.
Interval Difference(int64_t moment, int64_t subtracted);
/// In months, days and time, field by field. In a repeated hour, the earlier one can show the later time.
Interval Age(int64_t local, int64_t subtracted, bool is_negative);
/// With months of 30 days and days of 24 hours, as intervals are compared.
Int128 LengthOf(const Interval& interval);

/// What is left of a month goes to the days, and what is left of a day to the time.
Interval Multiplied(const Interval& interval, double factor);
Interval Divided(const Interval& interval, double divisor);

Interval WithHoursJustified(const Interval& interval);
Interval WithDaysJustified(const Interval& interval);
Interval Justified(const Interval& interval);

/// To so many places of a second. Halves go away from zero.
Int128 RoundedMicros(Int128 micros, int32_t places);
/// Halves go away from the year 2000, which is PostgreSQL's zero.
int64_t RoundedMoment(int64_t moment, int32_t places);

}  // namespace duckseal::postgres

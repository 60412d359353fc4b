// The operators of dates, times and intervals, OVERLAPS, and series.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/zoned_kernels.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"

namespace duckseal::postgres::functions {
namespace {

/// In the rows of one chunk together.
constexpr size_t kLongestSeries = size_t{1} << 24U;

DateValue DaysLater(DateValue date, int64_t days) {
  return IsFiniteDate(date.days) ? DateValue{CheckedDate(date.days + days)} : date;
}

void AddDateOperators(Meanings& meanings) {
  meanings.Native("+", [](DateValue date, int32_t days) { return DaysLater(date, days); });
  meanings.Native("-", [](DateValue date, int32_t days) { return DaysLater(date, -int64_t{days}); });
  meanings.Native("-", [](DateValue date, DateValue subtracted) {
    if (!IsFiniteDate(date.days) || !IsFiniteDate(subtracted.days)) {
      throw SqlError("22008", "cannot subtract infinite dates");
    }
    return CheckedDate(date.days) - CheckedDate(subtracted.days);
  });
  meanings.Sql("+(date, interval)", R"(pg."+"(CAST($1 AS TIMESTAMP), $2))");
  meanings.Sql("-(date, interval)", R"(pg."-"(CAST($1 AS TIMESTAMP), $2))");
  meanings.Sql("+(date, time)", R"(pg."+"($1, pg."::interval"($2)))");
  meanings.Sql("+(date, timetz)", "$1 + $2");
}

void AddTimeOperators(Meanings& meanings) {
  meanings.Native("+", [](TimeValue time, Interval interval) {
    return TimeValue{FloorRemainder(time.micros + interval.micros % kMicrosPerDay, kMicrosPerDay)};
  });
  meanings.Native("-", [](TimeValue time, Interval interval) {
    return TimeValue{FloorRemainder(time.micros - interval.micros % kMicrosPerDay, kMicrosPerDay)};
  });
  meanings.Native("-", [](TimeValue time, TimeValue other) { return Interval{0, 0, time.micros - other.micros}; });
  meanings.Sql("+(timetz, interval)", "$1 + $2");
  meanings.Sql("-(timetz, interval)", "$1 - $2");
}

void AddTimestampOperators(Meanings& meanings) {
  meanings.Native("+", [](TimestampValue at, Interval by) { return TimestampValue{Shifted(at.micros, by)}; });
  meanings.Native("-", [](TimestampValue at, Interval by) { return TimestampValue{Shifted(at.micros, Negated(by))}; });
  AddZoned(meanings, "_pg_shifted", [](ZoneClock& clock, TimestampTzValue at, Interval by) {
    return TimestampTzValue{clock.Shifted(at.micros, by)};
  });
  meanings.Sql("+(timestamptz, interval)", "_pg_shifted($1, $2)");
  meanings.Sql("-(timestamptz, interval)", R"(_pg_shifted($1, pg."-"($2)))");
  meanings.Native("-", [](TimestampValue a, TimestampValue b) { return Difference(a.micros, b.micros); });
  meanings.Native("-", [](TimestampTzValue a, TimestampTzValue b) { return Difference(a.micros, b.micros); });

  meanings.Native("age",
                  [](TimestampValue a, TimestampValue b) { return Age(a.micros, b.micros, a.micros < b.micros); });
  AddZoned(meanings, "_pg_age", [](ZoneClock& clock, TimestampTzValue a, TimestampTzValue b) {
    return Age(clock.Local(a.micros), clock.Local(b.micros), a.micros < b.micros);
  });
  meanings.Sql("age(timestamptz, timestamptz)", "_pg_age($1, $2)");
  for (const char* signature : {"age(timestamp)", "age(timestamptz)"}) meanings.Sql(signature, "pg.age(today(), $1)");
}

Interval Sum(const Interval& a, const Interval& b, Int128 sign) {
  return CheckedInterval(a.months + sign * b.months, a.days + sign * b.days, a.micros + sign * b.micros);
}

void AddIntervalOperators(Meanings& meanings) {
  meanings.Native("+", [](Interval a, Interval b) { return Sum(a, b, 1); });
  meanings.Native("-", [](Interval a, Interval b) { return Sum(a, b, -1); });
  meanings.Native("-", Negated);
  meanings.Native("*", Multiplied);
  meanings.Sql("*(float8, interval)", R"(pg."*"($2, $1))");
  meanings.Native("/", Divided);
  meanings.Native("justify_hours", WithHoursJustified);
  meanings.Native("justify_days", WithDaysJustified);
  meanings.Native("justify_interval", Justified);
}

/// If only one end is known, it is the start.
struct Period {
  template <class Value>
  Period(const std::optional<Value>& one, const std::optional<Value>& other) {
    if (one && other) {
      start = std::min(one->micros, other->micros);
      end = std::max(one->micros, other->micros);
    } else if (one || other) {
      start = one ? one->micros : other->micros;
    }
  }

  std::optional<int64_t> start;
  std::optional<int64_t> end;
};

std::optional<bool> Overlap(Period first, Period second) {
  if (second.start < first.start) std::swap(first, second);
  if (!first.start || !second.start || !first.end) return std::nullopt;
  if (first.start != second.start && *second.start < *first.end) return true;
  return second.end ? std::optional(first.start == second.start) : std::nullopt;
}

template <class Value>
void AddOverlaps(Meanings& meanings) {
  using End = std::optional<Value>;
  meanings.Native("overlaps", [](End a, End b, End c, End d) { return Overlap({a, b}, {c, d}); });
  const std::string type = kernels::Carrier<Value>::Type().Name();
  const std::string by_ends = type + ", " + type;
  const std::string by_length = type + ", interval";
  meanings.Sql("overlaps(" + by_length + ", " + by_ends + ")", R"(pg.overlaps($1, pg."+"($1, $2), $3, $4))");
  meanings.Sql("overlaps(" + by_ends + ", " + by_length + ")", R"(pg.overlaps($1, $2, $3, pg."+"($3, $4)))");
  meanings.Sql("overlaps(" + by_length + ", " + by_length + ")",
               R"(pg.overlaps($1, pg."+"($1, $2), $3, pg."+"($3, $4)))");
}

/// Each step starts from the one before, so a series from 31 January stays on the 28th after February.
template <class Value, class Shift>
ArrayOf<Value> Series(Value from, Value to, const Interval& step, size_t& count, const Shift& shift) {
  const Int128 length = LengthOf(step);
  if (length == 0) throw SqlError("22023", "step size cannot equal zero");
  // Months and days vary in length, so this is only a lower bound.
  const bool is_far_too_long = (Int128{to.micros} - from.micros) / length > 2 * kLongestSeries;
  ArrayOf<Value> series;
  for (int64_t at = from.micros; length > 0 ? at <= to.micros : at >= to.micros; at = shift(at)) {
    if (is_far_too_long || ++count > kLongestSeries) {
      throw SqlError("54000",
                     "these series are over this server's limit of 16,777,216 timestamps. Take a longer step, or use "
                     "range(start, stop, step) in FROM");
    }
    NoteWork(sizeof(Value));
    series.emplace_back(Value{at});
  }
  return series;
}

void AddMomentSeries(Meanings& meanings) {
  meanings.Native("generate_series",
                  [count = size_t{0}](TimestampValue from, TimestampValue to, Interval step) mutable {
                    return Series(from, to, step, count, [&](int64_t at) { return Shifted(at, step); });
                  });
  AddZoned(meanings, "_pg_zoned_series",
           [count = size_t{0}](ZoneClock& clock, TimestampTzValue from, TimestampTzValue to, Interval step) mutable {
             return Series(from, to, step, count, [&](int64_t at) { return clock.Shifted(at, step); });
           });
  meanings.Sql("generate_series(timestamptz, timestamptz, interval)", "_pg_zoned_series($1, $2, $3)");
  meanings.GivesRows("generate_series");
}

}  // namespace

void AddMomentOperators(Meanings& meanings) {
  AddDateOperators(meanings);
  AddTimeOperators(meanings);
  AddTimestampOperators(meanings);
  AddIntervalOperators(meanings);
  for (const std::string types : {"int4, date", "time, date", "timetz, date", "interval, date", "interval, time",
                                  "interval, timetz", "interval, timestamp", "interval, timestamptz"}) {
    meanings.Sql("+(" + types + ")", R"(pg."+"($2, $1))");
  }

  AddOverlaps<TimeValue>(meanings);
  AddOverlaps<TimestampValue>(meanings);
  AddOverlaps<TimestampTzValue>(meanings);
  meanings.Refuse("overlaps(timetz, timetz, timetz, timetz)", "Add a date to each time");
  AddMomentSeries(meanings);
}

}  // namespace duckseal::postgres::functions

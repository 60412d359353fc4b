#include "server/dialect/values/time_units.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"

namespace duckseal::postgres {
namespace {

using Unit = TimeUnit;

/// In the order of the units.
constexpr std::array kSpellings = {"microsecond microseconds us usec usecs usecond useconds",
                                   "millisecond milliseconds ms msec msecs msecond mseconds",
                                   "second seconds s sec secs",
                                   "minute minutes m min mins",
                                   "hour hours h hr hrs",
                                   "day days d",
                                   "week weeks w",
                                   "month months mon mons",
                                   "quarter qtr",
                                   "year years y yr yrs",
                                   "decade decades dec decs",
                                   "century centuries c cent",
                                   "millennium millenniums millennia mil mils",
                                   "isoyear",
                                   "julian j jd",
                                   "epoch",
                                   "dow",
                                   "isodow",
                                   "doy",
                                   "timezone",
                                   "timezone_hour",
                                   "timezone_minute"};

[[noreturn]] void NotSupported(Unit unit, const std::string& type) {
  throw SqlError("0A000", "unit " + Quoted(NameOf(unit)) + " not supported for type " + type);
}

/// The first century is that of the years 1 to 100, and the one before it is 0 here.
int64_t PeriodOf(int64_t year, Unit unit) { return FloorDivide(year - 1, MonthsPer(unit) / 12) + 1; }

int64_t FirstDayOf(Unit unit, int64_t days) {
  const Day date = Day::Since1970(days);
  if (unit == Unit::kWeek) return days + 1 - date.IsoWeekday();
  const int64_t length = MonthsPer(unit);
  if (unit >= Unit::kCentury) return DaysSince1970((PeriodOf(date.year, unit) - 1) * length / 12 + 1, 1, 1);
  const int64_t months = FloorDivide(date.year * 12 + date.month - 1, length) * length;
  return DaysSince1970(FloorDivide(months, 12), FloorRemainder(months, 12) + 1, 1);
}

int64_t FieldOfDay(Unit unit, int64_t days) {
  const Day date = unit == Unit::kWeek || unit == Unit::kIsoYear ? Day::ThursdayOf(days) : Day::Since1970(days);
  switch (unit) {
    case Unit::kDay:
      return date.day;
    case Unit::kWeek:
      return date.Week();
    case Unit::kMonth:
      return date.month;
    case Unit::kQuarter:
      return (date.month + 2) / 3;
    case Unit::kYear:
    case Unit::kIsoYear:
      return WithoutZero(date.year);
    case Unit::kDecade:
      return FloorDivide(date.year, 10);
    case Unit::kCentury:
    case Unit::kMillennium:
      return WithoutZero(PeriodOf(date.year, unit));
    case Unit::kWeekday:
      return date.weekday;
    case Unit::kIsoWeekday:
      return date.IsoWeekday();
    case Unit::kDayOfYear:
      return date.day_of_year;
    default:
      NotSupported(unit, "timestamp without time zone");
  }
}

int64_t CheckedField(Int128 micros) {
  if (micros >= kInfiniteMoment || micros <= -kInfiniteMoment) {
    throw SqlError("22008", "a span of over 292,000 years is out of range for this field");
  }
  return static_cast<int64_t>(micros);
}

}  // namespace

std::optional<TimeUnit> FindTimeUnit(Bytes name) {
  static const std::map<Bytes, Unit> kUnits = [] {
    std::map<Bytes, Unit> units;
    for (size_t i = 0; i < kSpellings.size(); i++) {
      for (const Bytes spelling : Split(kSpellings.at(i), ' ')) units[spelling] = static_cast<Unit>(i);
    }
    return units;
  }();
  const auto found = kUnits.find(Lower(name));
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

TimeUnit TimeUnitNamed(Bytes name) {
  if (const std::optional<Unit> unit = FindTimeUnit(name)) return *unit;
  throw SqlError("22023", "unit " + Quoted(name) + " not recognized");
}

std::string NameOf(TimeUnit unit) { return std::string(Split(kSpellings.at(static_cast<size_t>(unit)), ' ')[0]); }

int64_t MicrosPer(TimeUnit unit) {
  constexpr std::array<int64_t, 6> kMicros = {
      1, 1000, kMicrosPerSecond, kMicrosPerMinute, kMicrosPerHour, kMicrosPerDay};
  return kMicros.at(static_cast<size_t>(unit));
}

int64_t MonthsPer(TimeUnit unit) {
  constexpr std::array kMonths = {1, 3, 12, 120, 1200, 12'000};
  return kMonths.at(static_cast<size_t>(unit) - static_cast<size_t>(Unit::kMonth));
}

int64_t Truncated(TimeUnit unit, int64_t local) {
  if (!IsFiniteMoment(local)) return local;
  if (unit > Unit::kMillennium) NotSupported(unit, "timestamp");
  if (unit <= Unit::kDay) return CheckedMoment(Int128{local} - FloorRemainder(local, MicrosPer(unit)));
  return MomentAt(FirstDayOf(unit, FloorDivide(local, kMicrosPerDay)), 0);
}

Interval Truncated(TimeUnit unit, const Interval& interval) {
  if (unit > Unit::kMillennium || unit == Unit::kWeek) NotSupported(unit, "interval");
  if (unit >= Unit::kMonth) return CheckedInterval(interval.months - interval.months % MonthsPer(unit), 0, 0);
  return {interval.months, interval.days, unit == Unit::kDay ? 0 : interval.micros - interval.micros % MicrosPer(unit)};
}

int64_t FieldOfTime(TimeUnit unit, int64_t micros) {
  if (unit <= Unit::kSecond) return micros % kMicrosPerMinute;
  if (unit == Unit::kMinute) return micros / kMicrosPerMinute % 60;
  if (unit == Unit::kHour) return micros / kMicrosPerHour;
  if (unit != Unit::kEpoch) NotSupported(unit, "time");
  return micros;
}

std::optional<int64_t> FieldOfMoment(TimeUnit unit, int64_t local) {
  if (!IsFiniteMoment(local)) return unit >= Unit::kYear && unit <= Unit::kEpoch ? std::optional(local) : std::nullopt;
  if (unit == Unit::kEpoch) return local;
  if (unit == Unit::kJulian) return CheckedField(Int128{kJulianDayOf1970} * kMicrosPerDay + local);
  if (unit < Unit::kDay) return FieldOfTime(unit, FloorRemainder(local, kMicrosPerDay));
  return FieldOfDay(unit, FloorDivide(local, kMicrosPerDay));
}

std::optional<int64_t> FieldOfInstant(TimeUnit unit, int64_t instant, int64_t local) {
  if (unit < Unit::kZone || !IsFiniteMoment(instant))
    return FieldOfMoment(unit, unit == Unit::kEpoch ? instant : local);
  const int64_t seconds_east = CheckedField(Int128{local} - instant) / kMicrosPerSecond;
  return unit == Unit::kZone ? seconds_east : unit == Unit::kZoneHour ? seconds_east / 3600 : seconds_east / 60 % 60;
}

int64_t FieldOfInterval(TimeUnit unit, const Interval& interval) {
  if (unit < Unit::kDay) return FieldOfTime(unit, interval.micros);
  if (unit == Unit::kDay) return interval.days;
  if (unit == Unit::kMonth) return interval.months % 12;
  if (unit == Unit::kQuarter) return interval.months % 12 / 3 + 1;
  if (unit >= Unit::kYear && unit <= Unit::kMillennium) return interval.months / MonthsPer(unit);
  if (unit != Unit::kEpoch) NotSupported(unit, "interval");
  // Whole years have 365.25 days, not twelve times 30.
  return CheckedField(LengthOf(interval) + Int128{interval.months / 12} * (21 * kMicrosPerDay / 4));
}

}  // namespace duckseal::postgres

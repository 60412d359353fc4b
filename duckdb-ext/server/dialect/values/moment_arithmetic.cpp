#include "server/dialect/values/moment_arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/sql_error.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {
namespace {

constexpr int64_t kDaysPerMonth = 30;
constexpr double kSecondsPerDay = 86'400;

[[noreturn]] void OutOfRange(const std::string& type) { throw SqlError("22008", type + " out of range"); }

void RequireFinite(int64_t moment, int64_t other) {
  if (!IsFiniteMoment(moment) || !IsFiniteMoment(other)) throw SqlError("22008", "cannot subtract infinite timestamps");
}

/// Cuts the fraction off.
int64_t WholePart(double value) {
  if (std::isnan(value) || std::abs(value) >= 0x1p63) OutOfRange("interval");
  return static_cast<int64_t>(value);
}

double Fraction(double value) { return value - std::trunc(value); }

/// It hides the errors of binary fractions, so that a third of a month is ten days.
double ToSixPlaces(double value) { return std::rint(value * 1e6) / 1e6; }

/// The steps are in the order that gives PostgreSQL's last microsecond.
Interval FromFractions(double months, double days, double micros) {
  const double days_of_month = ToSixPlaces(Fraction(months) * kDaysPerMonth);
  const double seconds = ToSixPlaces((Fraction(days) + days_of_month - std::trunc(days_of_month)) * kSecondsPerDay);
  const double carried = std::trunc(seconds / kSecondsPerDay);
  return CheckedInterval(WholePart(months), Int128{WholePart(days)} + WholePart(days_of_month) + WholePart(carried),
                         WholePart(std::rint(micros + (seconds - carried * kSecondsPerDay) * 1e6)));
}

}  // namespace

int64_t CheckedMoment(Int128 moment) {
  if (moment < Int128{-kJulianDayOf1970} * kMicrosPerDay || moment >= kInfiniteMoment) OutOfRange("timestamp");
  return static_cast<int64_t>(moment);
}

int32_t CheckedDate(int64_t days) {
  constexpr int64_t kLastJulianDay = 2'147'483'493;
  if (days < -kJulianDayOf1970 || days > kLastJulianDay - kJulianDayOf1970) OutOfRange("date");
  return static_cast<int32_t>(days);
}

Interval CheckedInterval(Int128 months, Int128 days, Int128 micros) {
  const Interval interval{static_cast<int32_t>(months), static_cast<int32_t>(days), static_cast<int64_t>(micros)};
  if (interval.months != months || interval.days != days || interval.micros != micros) OutOfRange("interval");
  return interval;
}

std::optional<int64_t> ExistingDay(int64_t year, int64_t month, int64_t day) {
  if (year < INT32_MIN || year > INT32_MAX || month < 1 || month > 12) return std::nullopt;
  return day < 1 || day > DaysInMonth(year, month) ? std::nullopt : std::optional(DaysSince1970(year, month, day));
}

std::optional<int64_t> ExistingTime(int64_t hour, int64_t minute, int64_t micros) {
  if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || micros < 0 || micros > kMicrosPerMinute) {
    return std::nullopt;
  }
  const int64_t time = hour * kMicrosPerHour + minute * kMicrosPerMinute + micros;
  return time > kMicrosPerDay ? std::nullopt : std::optional(time);
}

int64_t Shifted(int64_t local, const Interval& interval) {
  if (!IsFiniteMoment(local)) return local;
  if (interval.months != 0) {
    const Day date = Day::Since1970(FloorDivide(local, kMicrosPerDay));
    const int64_t months = date.year * 12 + date.month - 1 + interval.months;
    const int64_t year = FloorDivide(months, 12);
    const int64_t month = FloorRemainder(months, 12) + 1;
    local = MomentAt(DaysSince1970(year, month, std::min(date.day, DaysInMonth(year, month))),
                     FloorRemainder(local, kMicrosPerDay));
  }
  return CheckedMoment(Int128{MomentAt(interval.days, local)} + interval.micros);
}

Interval Negated(const Interval& interval) {
  return CheckedInterval(-Int128{interval.months}, -Int128{interval.days}, -Int128{interval.micros});
}

Interval Difference(int64_t moment, int64_t subtracted) {
  RequireFinite(moment, subtracted);
  return WithHoursJustified(CheckedInterval(0, 0, Int128{moment} - subtracted));
}

Interval Age(int64_t local, int64_t subtracted, bool is_negative) {
  RequireFinite(local, subtracted);
  if (is_negative) std::swap(local, subtracted);
  const Day to = Day::Since1970(FloorDivide(local, kMicrosPerDay));
  const Day from = Day::Since1970(FloorDivide(subtracted, kMicrosPerDay));
  const int64_t micros = FloorRemainder(local, kMicrosPerDay) - FloorRemainder(subtracted, kMicrosPerDay);
  const int64_t days = to.day - from.day + FloorDivide(micros, kMicrosPerDay);
  // A borrowed month is as long as the one that it starts from.
  const int64_t month = DaysInMonth(from.year, from.month);
  const Interval age = CheckedInterval((to.year - from.year) * 12 + to.month - from.month - (days < 0 ? 1 : 0),
                                       days < 0 ? days + month : days, FloorRemainder(micros, kMicrosPerDay));
  return is_negative ? Negated(age) : age;
}

Int128 LengthOf(const Interval& interval) {
  return (Int128{interval.months} * kDaysPerMonth + interval.days) * kMicrosPerDay + interval.micros;
}

Interval Multiplied(const Interval& interval, double factor) {
  return FromFractions(interval.months * factor, interval.days * factor, static_cast<double>(interval.micros) * factor);
}

Interval Divided(const Interval& interval, double divisor) {
  if (divisor == 0) ThrowDivisionByZero();
  return FromFractions(interval.months / divisor, interval.days / divisor,
                       static_cast<double>(interval.micros) / divisor);
}

Interval WithHoursJustified(const Interval& interval) {
  if (interval.days == 0) {  // The difference of two timestamps needs no wide division.
    return {interval.months, static_cast<int32_t>(interval.micros / kMicrosPerDay), interval.micros % kMicrosPerDay};
  }
  const Int128 micros = LengthOf({0, interval.days, interval.micros});
  return CheckedInterval(interval.months, micros / kMicrosPerDay, micros % kMicrosPerDay);
}

Interval WithDaysJustified(const Interval& interval) {
  const int64_t days = interval.months * kDaysPerMonth + interval.days;
  return CheckedInterval(days / kDaysPerMonth, days % kDaysPerMonth, interval.micros);
}

Interval Justified(const Interval& interval) {
  const Int128 days = LengthOf(interval) / kMicrosPerDay;
  return CheckedInterval(days / kDaysPerMonth, days % kDaysPerMonth, LengthOf(interval) % kMicrosPerDay);
}

Int128 RoundedMicros(Int128 micros, int32_t places) {
  if (places < 0) throw SqlError("22023", "the precision of a time must not be negative");
  int64_t unit = 1;
  for (; places < 6; places++) unit *= 10;
  return (micros + (micros < 0 ? -unit : unit) / 2) / unit * unit;
}

int64_t RoundedMoment(int64_t moment, int32_t places) {
  if (!IsFiniteMoment(moment)) return moment;
  return CheckedMoment(RoundedMicros(Int128{moment} - kEpochMicros, places) + kEpochMicros);
}

}  // namespace duckseal::postgres

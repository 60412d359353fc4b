// Making dates, times and intervals from numbers and from the clock, and moving them between time zones.

#include <cmath>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/functions/last_parsed.hpp"
#include "server/dialect/typing/zoned_kernels.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/zone_names.hpp"

namespace duckseal::postgres::functions {
namespace {

/// Rounded, with halves to the even neighbour.
int64_t MicrosIn(double seconds) {
  const double micros = std::rint(seconds * kMicrosPerSecond);
  if (std::isnan(micros) || std::abs(micros) >= 0x1p63) throw SqlError("22008", "a number of seconds is out of range");
  return static_cast<int64_t>(micros);
}

/// A negative year is BC.
DateValue MakeDate(int32_t year, int32_t month, int32_t day) {
  const std::optional<int64_t> days = ExistingDay(year < 0 ? year + 1 : year, month, day);
  if (year != 0 && days) return {CheckedDate(*days)};
  throw SqlError("22008",
                 "date field value out of range: " + Padded(year, 1) + "-" + Padded(month, 2) + "-" + Padded(day, 2));
}

TimeValue MakeTime(int32_t hour, int32_t minute, double second) {
  if (const std::optional<int64_t> micros = ExistingTime(hour, minute, MicrosIn(second))) return {*micros};
  throw SqlError("22008", "time field value out of range: " + Padded(hour, 1) + ":" + Padded(minute, 2) + ":" +
                              Padded(MicrosIn(second) / kMicrosPerSecond, 2));
}

Interval MakeInterval(int64_t years, int64_t months, int64_t weeks, int64_t days, int64_t hours, int64_t minutes,
                      double seconds) {
  return CheckedInterval(Int128{years} * 12 + months, Int128{weeks} * 7 + days,
                         (Int128{hours} * 60 + minutes) * kMicrosPerMinute + MicrosIn(seconds));
}

/// PostgreSQL counts from 2000 before it rounds.
TimestampTzValue SinceEpoch(double seconds) {
  constexpr int64_t kEpochSeconds = kEpochMicros / kMicrosPerSecond;
  if (std::isinf(seconds)) return {seconds > 0 ? kInfiniteMoment : -kInfiniteMoment};
  return {CheckedMoment(Int128{MicrosIn(seconds - kEpochSeconds)} + kEpochMicros)};
}

void AddConstructors(Meanings& meanings) {
  meanings.Native("make_date", MakeDate);
  meanings.Native("make_time", MakeTime);
  meanings.Native("make_interval", MakeInterval);
  meanings.Native("to_timestamp", SinceEpoch);
  const std::string parts = "(int4, int4, int4, int4, int4, float8";
  const std::string local = R"(pg."+"(pg.make_date($1, $2, $3), pg.make_time($4, $5, $6)))";
  meanings.Sql("make_timestamp" + parts + ")", local);
  meanings.Sql("make_timestamptz" + parts + ")", "_pg_instant(" + local + ")");
  meanings.Sql("make_timestamptz" + parts + ", text)", "timezone(pg._zone_or_iso_offset($7), " + local + ")");

  meanings.Sql("current_timestamp(int4)", R"(pg."fit timestamptz"(now(), $1))");
  meanings.Sql("localtimestamp(int4)", R"(pg."fit timestamp"(current_localtimestamp(), $1))");
  meanings.Sql("localtime(int4)", R"(pg."fit time"(current_localtime(), $1))");
  meanings.Sql("current_time(int4)", R"(pg."fit timetz"(get_current_time(), $1))");

  for (const std::string type : {"date", "timestamp", "timestamptz"})
    meanings.Sql("isfinite(" + type + ")", "isfinite($1)");
  meanings.Native("isfinite", [](Interval /*interval*/) { return true; });
}

[[noreturn]] void UnknownZone(Bytes name) {
  throw SqlError("22023", "time zone " + Quoted(name) + " not recognized. Name a place, such as 'Europe/Berlin'");
}

std::string ZoneForDuckDb(Bytes name) {
  const std::optional<WrittenZone> zone = WrittenZone::Find(name);
  if (!zone) UnknownZone(name);
  return zone->ForDuckDb();
}

/// Unlike AT TIME ZONE, `make_timestamptz` counts a bare offset to the east.
std::string ZoneOrIsoOffset(Bytes name) {
  if (name.find_first_of("+-0123456789") != 0) return ZoneForDuckDb(name);
  const std::optional<int> offset = ParseIsoOffset(name);
  if (!offset) UnknownZone(name);
  return WrittenZone{offset, ""}.ForDuckDb();
}

std::string ZoneOfInterval(Interval east) {
  const int64_t seconds = east.micros / kMicrosPerSecond;
  if (east.months != 0 || east.days != 0 || std::abs(seconds) >= 86'400) {
    throw SqlError("22023", "an interval that stands for a time zone must be less than a day");
  }
  return WrittenZone{static_cast<int>(seconds), ""}.ForDuckDb();
}

void AddZones(Meanings& meanings) {
  AddZoned(meanings, "_pg_local",
           [](ZoneClock& clock, TimestampTzValue at) { return TimestampValue{clock.Local(at.micros)}; });
  AddZoned(meanings, "_pg_instant",
           [](ZoneClock& clock, TimestampValue at) { return TimestampTzValue{clock.Instant(at.micros)}; });

  meanings.Native("_zone",
                  [zones = LastParsed<std::string, ZoneForDuckDb>()](Bytes name) mutable { return zones(name); });
  meanings.Native("_zone", ZoneOfInterval);
  meanings.Native("_zone_or_iso_offset", ZoneOrIsoOffset);
  for (const std::string type : {"timestamp", "timestamptz", "timetz"}) {
    meanings.Sql("timezone(text, " + type + ")", "timezone(pg._zone($1), $2)");
    meanings.Sql("timezone(interval, " + type + ")", "timezone(pg._zone($1), $2)");
  }
}

}  // namespace

void AddMoments(Meanings& meanings) {
  AddConstructors(meanings);
  AddZones(meanings);
}

}  // namespace duckseal::postgres::functions

// `extract`, `date_part`, `date_trunc` and `date_bin`.

#include <cmath>
#include <map>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/functions/last_parsed.hpp"
#include "server/dialect/typing/zoned_kernels.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/time_units.hpp"

namespace duckseal::postgres::functions {
namespace {

using Unit = TimeUnit;
using Units = LastParsed<TimeUnit, TimeUnitNamed>;

/// The first argument, if it is the same for every row.
struct ConstantUnit {
  explicit ConstantUnit(TypedCall& call) : name(call.Constant(1)), unit(name ? FindTimeUnit(*name) : std::nullopt) {}
  /// Such as `yearweek`.
  bool IsOnlyDuckDbs() const { return name && !unit; }

  std::optional<std::string> name;
  std::optional<Unit> unit;
};

int PlacesOf(Unit unit) {
  return unit == Unit::kSecond || unit == Unit::kEpoch ? 6 : unit == Unit::kMillisecond ? 3 : 0;
}

/// The template of a field, as values/time_units.hpp gives it.
std::string Field(TypedCall& call, std::optional<Unit> unit, const std::string& kernel) {
  static const std::map<Unit, std::string> kDuckDbs = {
      {Unit::kMinute, "minute"},     {Unit::kHour, "hour"},         {Unit::kDay, "day"},
      {Unit::kWeek, "week"},         {Unit::kMonth, "month"},       {Unit::kQuarter, "quarter"},
      {Unit::kWeekday, "dayofweek"}, {Unit::kIsoWeekday, "isodow"}, {Unit::kDayOfYear, "dayofyear"}};
  const SqlType& type = call.Converted(2);
  const auto by_kernel = [&](const std::string& value) { return kernel + "(pg._field($1, " + value + "))"; };
  if (type.Is(Oid::kTimeTz)) {
    if (!unit || unit == Unit::kEpoch) throw SqlError("0A000", "this field of a timetz is not supported. Add a date");
    return *unit >= Unit::kZone ? NameOf(*unit) + "($2)" : by_kernel("CAST($2 AS TIME)");
  }
  if (type.Is(Oid::kTimestampTz)) {
    if (!unit || *unit >= Unit::kZone) return by_kernel("$2, _pg_local($2)");
    return by_kernel(unit == Unit::kEpoch ? "$2" : "_pg_local($2)");
  }
  if (type.Is(Oid::kTime) || type.Is(Oid::kInterval) || !unit) return by_kernel("$2");
  if (const auto found = kDuckDbs.find(*unit); found != kDuckDbs.end()) return found->second + "($2)";
  if (unit != Unit::kYear || !call.At(2).may_repeat) return by_kernel("$2");
  // DuckDB's is faster, but has a year 0, and none for infinity.
  return "CASE WHEN $2 BETWEEN make_date(1, 1, 1) AND make_date(9999, 1, 1) THEN year($2) ELSE " + by_kernel("$2") +
         " END";
}

std::string Extract(TypedCall& call) {
  const ConstantUnit constant(call);
  if (constant.IsOnlyDuckDbs()) return "date_part(given(1), given(2))";
  if (!constant.unit) throw SqlError("0A000", "extract needs a constant field. Use date_part");
  const Unit unit = *constant.unit;
  const bool is_date = call.Converted(2).Is(Oid::kDate);
  const bool has_varying_places = unit == Unit::kJulian && !is_date;
  const bool may_be_infinite = unit >= Unit::kYear && unit <= Unit::kEpoch;
  if (has_varying_places || (may_be_infinite && EndsWith(call.Constant(2).value_or(""), "infinity"))) {
    return "pg._field_as_numeric($1, " + Field(call, unit, "") + ")";
  }

  std::string field = Field(call, unit, may_be_infinite ? "pg._finite_field" : "");
  int places = PlacesOf(unit);
  if (is_date && (unit == Unit::kEpoch || unit == Unit::kJulian)) {
    field += " // " + std::to_string(unit == Unit::kEpoch ? kMicrosPerSecond : kMicrosPerDay);
    places = 0;
  }
  const int digits = unit == Unit::kEpoch ? 19 : call.Converted(2).Is(Oid::kInterval) ? 10 : 9;
  const std::string whole = "CAST(" + field + " AS " + DecimalType(digits, 0) + ")";
  return places == 0 ? whole : whole + " * 0." + std::string(places - 1, '0') + "1";
}

/// Takes the year of a column, the operator, a number and that column. A range of days lets a scan skip files.
std::string YearCompared(TypedCall& call) {
  constexpr uint64_t kLastYear = 9998;
  const std::string symbol = call.Constant(2).value_or("");
  const uint64_t year = ParseUnsigned(call.Constant(3).value_or("")).value_or(0);
  const SqlType& type = call.Type(4);
  const bool is_local = type.Is(Oid::kDate) || type.holder == TypeOf(Oid::kTimestamp).holder;
  if (!is_local || year < 1 || year > kLastYear || symbol == "<>")
    return "pg." + SqlName(symbol) + "(given(1), given(3))";
  const auto start = [&](uint64_t of) {
    return "CAST(make_date(" + std::to_string(of) + ", 1, 1) AS " + type.holder + ")";
  };
  const std::string from = "given(4) >= " + start(symbol == ">" ? year + 1 : year);
  const std::string until = "given(4) < " + start(symbol == "<" ? year : year + 1);
  return symbol == "=" ? from + " AND " + until : StartsWith(symbol, ">") ? from : until;
}

std::string DatePart(TypedCall& call) {
  const ConstantUnit constant(call);
  if (constant.IsOnlyDuckDbs()) return call.AsDuckDbs();
  if (call.Converted(2).Is(Oid::kInterval)) return "pg._field_as_double($1, $2)";
  return "pg._field_as_double($1, " + Field(call, constant.unit, "") + ")";
}

Numeric FieldAsNumeric(Unit unit, int64_t field) {
  if (!IsFiniteMoment(field))
    return Numeric::Special(field > 0 ? Numeric::Kind::kInfinity : Numeric::Kind::kMinusInfinity);
  if (unit != Unit::kJulian) return Numeric::Of(field, PlacesOf(unit));
  return Numeric::Of(field / kMicrosPerDay) + Numeric::Of(field % kMicrosPerDay) / Numeric::Of(kMicrosPerDay);
}

/// Whole seconds and their fraction are converted apart, which gives PostgreSQL's last digit.
double FieldAsDouble(Unit unit, int64_t field) {
  if (!IsFiniteMoment(field)) return field > 0 ? HUGE_VAL : -HUGE_VAL;
  if (unit == Unit::kEpoch) return static_cast<double>(field) / 1e6;
  if (unit != Unit::kSecond && unit != Unit::kMillisecond && unit != Unit::kJulian) return static_cast<double>(field);
  const int64_t days = field / kMicrosPerDay;
  const int64_t seconds = field % kMicrosPerDay / kMicrosPerSecond;
  const auto micros = static_cast<double>(field % kMicrosPerSecond);
  if (unit == Unit::kMillisecond) return static_cast<double>(seconds) * 1000 + micros / 1000;
  const double in_seconds = static_cast<double>(seconds) + micros / 1e6;
  return unit == Unit::kSecond ? in_seconds : static_cast<double>(days) + in_seconds / 86'400;
}

double IntervalFieldAsDouble(Unit unit, const Interval& interval) {
  if (unit != Unit::kEpoch) return FieldAsDouble(unit, FieldOfInterval(unit, interval));
  const int years = interval.months / 12;
  return static_cast<double>(interval.micros) / 1e6 + years * 365.25 * 86'400 + interval.months % 12 * 30.0 * 86'400 +
         interval.days * 86'400.0;
}

void AddExtraction(Meanings& meanings) {
  for (const std::string type : {"date", "time", "timetz", "timestamp", "timestamptz", "interval"}) {
    meanings.Custom("extract(text, " + type + ")", Extract);
    meanings.Custom("date_part(text, " + type + ")", DatePart);
  }
  meanings.Custom("_year compared(any, text, any, any)", YearCompared);
  meanings.Otherwise("extract", [](TypedCall& /*call*/) { return "date_part($1, $2)"; });

  meanings.Native("_field",
                  [units = Units()](Bytes unit, TimeValue at) mutable { return FieldOfTime(units(unit), at.micros); });
  meanings.Native("_field", [units = Units()](Bytes unit, TimestampValue at) mutable {
    return FieldOfMoment(units(unit), at.micros);
  });
  meanings.Sql("_field(text, date)", "pg._field($1, CAST($2 AS TIMESTAMP))");
  meanings.Sql("_field(text, timestamptz)", "pg._field($1, pg._in_utc($2))");
  meanings.Native("_in_utc", [](TimestampTzValue at) { return TimestampValue{at.micros}; });
  meanings.Native("_field", [units = Units()](Bytes unit, TimestampTzValue at, TimestampValue local) mutable {
    return FieldOfInstant(units(unit), at.micros, local.micros);
  });
  meanings.Native("_field",
                  [units = Units()](Bytes unit, Interval span) mutable { return FieldOfInterval(units(unit), span); });

  meanings.Native("_finite_field", [](int64_t field) {
    if (IsFiniteMoment(field)) return field;
    throw SqlError("0A000", "extract is not supported for a column with infinite values. Use date_part");
  });
  meanings.Native("_field_as_numeric",
                  [](Bytes unit, int64_t field) { return FieldAsNumeric(TimeUnitNamed(unit), field); });
  meanings.Native("_field_as_double",
                  [units = Units()](Bytes unit, int64_t field) mutable { return FieldAsDouble(units(unit), field); });
  meanings.Native("_field_as_double", [units = Units()](Bytes unit, Interval span) mutable {
    return IntervalFieldAsDouble(units(unit), span);
  });
}

std::string DateTrunc(TypedCall& call) {
  const ConstantUnit constant(call);
  if (constant.IsOnlyDuckDbs() || constant.unit == Unit::kIsoYear) return call.AsDuckDbs();
  const SqlType& type = call.Converted(2);
  // DuckDB's centuries begin a year earlier.
  const bool is_duckdbs = constant.unit && *constant.unit <= Unit::kYear && NameOf(*constant.unit) == constant.name;
  if (type.Is(Oid::kTimestamp) && is_duckdbs) return "date_trunc($1, $2)";
  if (type.Is(Oid::kTimestamp) || type.Is(Oid::kInterval)) return "pg._truncated($1, $2)";
  if (!call.Type(2).Is(Oid::kDate) || constant.unit < Unit::kDay) return "_pg_truncated($1, $2)";
  return is_duckdbs ? "_pg_instant(date_trunc($1, given(2)))" : "_pg_instant(pg._truncated($1, given(2)))";
}

/// A part of a day keeps its offset, so that an hour which the clock shows twice stays apart from its twin.
TimestampTzValue WithinDay(Unit unit, int64_t instant, int64_t local) {
  return {IsFiniteMoment(instant) ? CheckedMoment(Int128{instant} - local + Truncated(unit, local)) : instant};
}

template <class Value>
Value Binned(Interval stride, Value at, Value origin) {
  if (!IsFiniteMoment(at.micros)) return at;
  if (!IsFiniteMoment(origin.micros)) throw SqlError("22008", "origin out of range");
  if (stride.months != 0) {
    throw SqlError("0A000", "timestamps cannot be binned into intervals containing months or years. Use time_bucket");
  }
  const int64_t length = CheckedInterval(0, 0, LengthOf(stride)).micros;
  if (length <= 0) throw SqlError("22008", "stride must be greater than zero");
  const int64_t since = CheckedInterval(0, 0, Int128{at.micros} - origin.micros).micros;
  return {CheckedMoment(Int128{at.micros} - FloorRemainder(since, length))};
}

void AddTruncation(Meanings& meanings) {
  for (const std::string type : {"timestamp", "timestamptz", "interval"}) {
    meanings.Custom("date_trunc(text, " + type + ")", DateTrunc);
  }
  meanings.Native("_truncated", [units = Units()](Bytes unit, TimestampValue at) mutable {
    return TimestampValue{Truncated(units(unit), at.micros)};
  });
  meanings.Native("_truncated",
                  [units = Units()](Bytes unit, Interval span) mutable { return Truncated(units(unit), span); });
  AddZoned(meanings, "_pg_truncated", [units = Units()](ZoneClock& clock, Bytes name, TimestampTzValue at) mutable {
    const Unit unit = units(name);
    const int64_t local = clock.Local(at.micros);
    return unit < Unit::kDay ? WithinDay(unit, at.micros, local)
                             : TimestampTzValue{clock.Instant(Truncated(unit, local))};
  });

  // Null for a day or more.
  meanings.Native("_within_day", [units = Units()](Bytes name, TimestampTzValue at, TimestampValue local) mutable {
    return units(name) < Unit::kDay ? std::optional(WithinDay(units(name), at.micros, local.micros)) : std::nullopt;
  });
  meanings.Sql("date_trunc(text, timestamptz, text)",
               "coalesce(pg._within_day($1, $2, pg.timezone($3, $2)), "
               "pg.timezone($3, pg._truncated($1, pg.timezone($3, $2))))");

  meanings.Native("date_bin", Binned<TimestampValue>);
  meanings.Native("date_bin", Binned<TimestampTzValue>);
}

}  // namespace

void AddMomentFields(Meanings& meanings) {
  AddExtraction(meanings);
  AddTruncation(meanings);
}

}  // namespace duckseal::postgres::functions

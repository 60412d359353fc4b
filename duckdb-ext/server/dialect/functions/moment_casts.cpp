// The casts of dates, times and intervals that DuckDB lacks or has otherwise, and their types' modifiers.

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "server/dialect/backend.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/moment_input.hpp"

namespace duckseal::postgres {
namespace {

/// Of DuckDB's type that stands for this one with nanoseconds.
template <Oid kOid>
struct Nanoseconds {
  int64_t count;
};

}  // namespace

template <Oid kOid>
struct kernels::Carrier<Nanoseconds<kOid>> : FixedSizeCarrier<Nanoseconds<kOid>, kOid> {
  static SqlType Type() { return {kOid, false, std::string(TypeOf(kOid).holder) + "_NS"}; }
};

namespace functions {
namespace {

template <Oid kOid, class Value>
Value WithoutNanoseconds(Nanoseconds<kOid> moment) {
  return {IsFiniteMoment(moment.count) ? FloorDivide(moment.count, 1000) : moment.count};
}

/// Of the microsecond that begins at this moment.
template <Oid kOid>
Nanoseconds<kOid> LastNanosecond(Nanoseconds<kOid> moment) {
  return {moment.count < INT64_MAX - 999 ? moment.count + 999 : moment.count};
}

/// The cast of a constant can be replaced by a call that reads the clock, which that of other text cannot.
std::string CastOfConstant(TypedCall& call) {
  static const std::map<std::string, std::string> kDays = {
      {"yesterday", "today() - 1"}, {"today", "today()"}, {"tomorrow", "today() + 1"}};
  const SqlType type = SqlType::Named(call.Name().substr(2));
  const std::string word = Lower(Trim(call.Constant(1).value_or("")));
  if (word == "now") return "pg." + SqlName(call.Name()) + "(now())";
  const auto day = kDays.find(word);
  if (day == kDays.end() || type.Is(Oid::kTime) || type.Is(Oid::kTimeTz)) return call.As(1, type);
  return "CAST(" + day->second + " AS " + type.holder + ")";
}

constexpr const char* kHasIsoIntervals = "_pg_has_iso_intervals";

/// An owner's SQL runs apart from every session, and has the default style.
void TellIntervalStyle(cxx::ScalarFunction::ExecInput& input) {
  Backend* const backend = Backend::Find(input.GetContext());
  const auto style = [](Backend::State& state) { return state.settings.Get("intervalstyle"); };
  cxx::Vector result = input.GetResult();
  result.SetSize(input.GetRowCount());
  std::fill_n(result.GetDataMutable<bool>(), input.GetRowCount(),
              backend != nullptr && backend->With(style) == "iso_8601");
}

std::vector<std::string> RegisterIntervalStyle(cxx::Connection& connection) {
  auto function = cxx::ScalarFunction::Create(connection.GetFactory());
  function.SetName(kHasIsoIntervals).SetStability(cxx::FunctionStability::CONSISTENT_WITHIN_QUERY);
  function.GetSignature().SetReturnType(EngineType(connection.GetFactory(), "BOOLEAN"));
  connection.Register(function.SetExecCallback(TellIntervalStyle));
  return {kHasIsoIntervals};
}

void AddTextCasts(Meanings& meanings) {
  meanings.Native("_moment_text", [](Bytes duckdbs) {
    std::string text;
    AppendMoment(text, duckdbs);
    return text;
  });
  for (const std::string type : {"date", "time", "timetz", "timestamp", "timestamptz"}) {
    meanings.Sql("::text(" + type + ")", "pg._moment_text(CAST(given(1) AS VARCHAR))");
    meanings.Custom("::" + type + "(unknown)", CastOfConstant);
  }
  meanings.Native("_interval_text", [](Interval interval, bool is_iso) {
    std::string text;
    AppendInterval(text, interval, is_iso);
    return text;
  });
  meanings.Sql("::text(interval)", std::string("pg._interval_text($1, ") + kHasIsoIntervals + "())");
  meanings.AddRegistration(RegisterIntervalStyle);
}

Interval Fitted(Interval interval, Bytes fields) {
  const TimeUnit last = IntervalFields::Named(fields).last;
  return last == TimeUnit::kSecond ? interval : Truncated(last, interval);
}

void AddModifiers(Meanings& meanings) {
  meanings.Native("fit timestamp",
                  [](TimestampValue at, int32_t places) { return TimestampValue{RoundedMoment(at.micros, places)}; });
  meanings.Native("fit timestamptz", [](TimestampTzValue at, int32_t places) {
    return TimestampTzValue{RoundedMoment(at.micros, places)};
  });
  meanings.Native("fit time", [](TimeValue time, int32_t places) {
    return TimeValue{static_cast<int64_t>(RoundedMicros(time.micros, places))};
  });
  meanings.Sql(
      "fit timetz(timetz, int4)",
      R"(CAST(pg._time_with_offset(pg."fit time"(CAST($1 AS TIME), $2), CAST(timezone($1) AS INTEGER)) AS TIMETZ))");
  meanings.Native("_time_with_offset",
                  [](TimeValue time, int32_t east) { return TimeText(time.micros) + OffsetText(east); });

  meanings.Native("fit interval", [](Interval interval, int32_t places) {
    return CheckedInterval(interval.months, interval.days, RoundedMicros(interval.micros, places));
  });
  meanings.Native("fit interval", Fitted);
  meanings.Native("fit interval", [](Bytes text, Bytes fields) {
    return Fitted(ParseInterval(text, IntervalFields::Named(fields)), fields);
  });
  meanings.Sql("fit interval(any, text, int4)", R"(pg."fit interval"(pg."fit interval"(given(1), $2), $3))");
}

}  // namespace

void AddMomentCasts(Meanings& meanings) {
  AddTextCasts(meanings);
  AddModifiers(meanings);
  meanings.Native("_without_nanoseconds", WithoutNanoseconds<Oid::kTime, TimeValue>);
  meanings.Native("_without_nanoseconds", WithoutNanoseconds<Oid::kTimestamp, TimestampValue>);
  meanings.Native("_without_nanoseconds", WithoutNanoseconds<Oid::kTimestampTz, TimestampTzValue>);
  meanings.Native("_last_nanosecond", LastNanosecond<Oid::kTimestamp>);
  meanings.Native("_last_nanosecond", LastNanosecond<Oid::kTimestampTz>);

  meanings.Native("::time", [](TimestampValue at) {
    return IsFiniteMoment(at.micros) ? std::optional(TimeValue{FloorRemainder(at.micros, kMicrosPerDay)})
                                     : std::nullopt;
  });
  meanings.Sql("::time(timestamptz)", R"(pg."::time"(_pg_local($1)))");
  meanings.Native("::time", [](Interval span) { return TimeValue{FloorRemainder(span.micros, kMicrosPerDay)}; });
  meanings.Native("::interval", [](TimeValue time) { return Interval{0, 0, time.micros}; });
}

}  // namespace functions
}  // namespace duckseal::postgres

// Series of numbers and of subscripts. syntax/table_functions.cpp says how one in FROM is streamed.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/cancellation.hpp"

namespace duckseal::postgres::functions {
namespace {

constexpr int64_t kLongestNumericSeries = 10'000'000;

[[noreturn]] void ThrowZeroStep() { throw SqlError("22023", "step size cannot equal zero"); }

ArrayOf<Numeric> NumericSeries(const Numeric& first, const Numeric& last, const Numeric& step) {
  if (!first.IsFinite() || !last.IsFinite() || !step.IsFinite()) {
    throw SqlError("22023", "the bounds and the step of a series cannot be NaN or infinite");
  }
  if (step.IsZero()) ThrowZeroStep();
  if ((last - first).DividedBy(step, 0).Compare(Numeric::Of(kLongestNumericSeries)) > 0) {
    throw SqlError("54000", "a series of numeric may have at most 10,000,000 values. Cast its arguments to bigint");
  }
  ArrayOf<Numeric> series;
  for (Numeric value = first; value.Compare(last) * step.Sign() <= 0; value = value + step) {
    NoteWork(value.Digits().DigitCount() + 1);
    series.emplace_back(value);
  }
  return series;
}

/// Of the arguments from `first` on, if they make a series of whole numbers.
std::optional<SqlType> WholeType(const TypedCall& call, size_t first) {
  const SqlTypes all = call.Types();
  const std::optional<SqlType> common = CommonType({all.begin() + static_cast<ptrdiff_t>(first) - 1, all.end()});
  if (!common || !common->IsInteger()) return std::nullopt;
  return SqlType::Of(common->Is(Oid::kInt8) ? Oid::kInt8 : Oid::kInt4);
}

/// Takes the number of one of the arguments that follow. For other than whole numbers the series is empty.
std::string StreamedArgument(TypedCall& call) {
  const uint64_t number = ParseUnsigned(call.Constant(1).value_or("")).value_or(0);
  if (!WholeType(call, 2)) return "CAST(NULL AS BIGINT)";
  const std::string argument = call.As(number + 1, SqlType::Of(Oid::kInt8));
  return number == 3 ? "pg._step(" + argument + ")" : argument;
}

std::string StreamedValue(TypedCall& call) {
  const std::optional<SqlType> type = WholeType(call, 2);
  return type ? call.As(1, *type) : "NULL";
}

std::string ListUnlessStreamed(TypedCall& call) {
  if (const std::optional<SqlType> type = WholeType(call, 1)) return "CAST(NULL AS " + type->Array().holder + ")";
  return call.Count() == 2 ? "pg.generate_series(given(1), given(2))"
                           : "pg.generate_series(given(1), given(2), given(3))";
}

}  // namespace

void AddSeries(Meanings& meanings) {
  meanings.GivesRows("generate_series");
  meanings.Native("_step", [](int64_t step) { return step == 0 ? (ThrowZeroStep(), step) : step; });
  meanings.Sql("generate_series(int4, int4)", "CAST(generate_series($1, $2) AS INTEGER[])");
  meanings.Sql("generate_series(int4, int4, int4)", "CAST(generate_series($1, $2, pg._step($3)) AS INTEGER[])");
  meanings.Sql("generate_series(int8, int8)", "generate_series($1, $2)");
  meanings.Sql("generate_series(int8, int8, int8)", "generate_series($1, $2, pg._step($3))");
  meanings.Sql("generate_series(numeric, numeric)", "pg.generate_series($1, $2, 1)");
  meanings.Native("generate_series", NumericSeries);
  meanings.Custom("_streamed argument(any, any, any...)", StreamedArgument);
  meanings.Custom("_streamed value(any, any, any...)", StreamedValue);
  meanings.Custom("_list unless streamed(any, any...)", ListUnlessStreamed);

  meanings.GivesRows("generate_subscripts");
  meanings.Custom("generate_subscripts(anyarray, int4)", [](TypedCall& call) {
    const bool is_nested = EndsWith(call.Type(1).Element().holder, "[]");
    return std::string("CASE WHEN $2 = 1 THEN CAST(generate_series(1, len($1)) AS INTEGER[]) ") +
           (is_nested ? "ELSE pg.generate_subscripts(($1)[1], $2 - 1) END" : "END");
  });
  meanings.Sql("generate_subscripts(anyarray, int4, bool)",
               "CASE WHEN $3 THEN list_reverse(pg.generate_subscripts($1, $2)) "
               "WHEN NOT $3 THEN pg.generate_subscripts($1, $2) END");
}

}  // namespace duckseal::postgres::functions

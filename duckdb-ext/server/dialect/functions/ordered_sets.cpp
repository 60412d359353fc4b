// The aggregates with WITHIN GROUP. Each is a function of the list of its group's values.

#include <cmath>

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {
namespace {

void CheckFraction(double fraction) {
  if (!(fraction >= 0 && fraction <= 1)) throw SqlError("22003", "percentile value is not between 0 and 1");
}

/// From 1.
std::optional<int64_t> DiscretePosition(double fraction, std::optional<int64_t> count) {
  CheckFraction(fraction);
  if (count.value_or(0) <= 0) return std::nullopt;
  return std::max<int64_t>(std::llround(std::ceil(fraction * static_cast<double>(*count))), 1);
}

/// From 0, so that its fraction loses no digit.
std::optional<double> ContinuousPosition(double fraction, std::optional<int64_t> count) {
  CheckFraction(fraction);
  if (count.value_or(0) <= 0) return std::nullopt;
  return fraction * static_cast<double>(*count - 1);
}

/// Takes the sorted values and a position among them.
std::string AtContinuousPosition(TypedCall& call) {
  const SqlType type = call.Type(1).Element();
  const auto at = [&](const std::string& rounding) {
    const std::string value = "(given(1))[CAST(" + rounding + "(given(2)) AS BIGINT) + 1]";
    if (type.IsNumber()) return "CAST(" + value + " AS DOUBLE)";
    if (type.Is(Oid::kTime)) return R"(pg."::interval"()" + value + ")";
    return type.Is(Oid::kDate) ? "CAST(" + value + " AS TIMESTAMP)" : value;
  };
  return "pg._between(" + at("floor") + ", " + at("ceil") + ", given(2) - floor(given(2)))";
}

/// Takes the sorted values, and one fraction or an array of them.
Meanings::Expand ForEachFraction(const std::string& name) {
  return [name](TypedCall& call) {
    if (!call.Type(2).is_array) return "pg." + name + "(given(1), CAST(given(2) AS DOUBLE))";
    return "CASE WHEN len(given(1)) > 0 THEN list_transform(CAST(given(2) AS DOUBLE[]), lambda _fraction: pg." + name +
           "(given(1), _fraction)) END";
  };
}

/// Where the first of the longest runs begins, from 1.
int64_t LongestRun(const ArrayOf<bool>& repeats) {
  size_t start = 0;
  size_t best_start = 0;
  size_t best_end = 0;
  for (size_t at = 0; at < repeats.size(); at++) {
    if (!repeats[at].value_or(false)) start = at;
    if (at - start <= best_end - best_start) continue;
    best_start = start;
    best_end = at;
  }
  return static_cast<int64_t>(best_start) + 1;
}

}  // namespace

void AddOrderedSets(Meanings& meanings) {
  meanings.Sql("_sorted(any, any)", "list_sort(list_filter(given(1), lambda _e: _e IS NOT NULL), given(2))");
  // Whether each element equals the one before it.
  meanings.Sql("_repeats(any)",
               "list_transform(list_zip(given(1), list_concat([NULL], given(1)), true), "
               "lambda _pair, _at: _at > 1 AND _pair[1] IS NOT DISTINCT FROM _pair[2])");
  meanings.Sql("without repeats(anyarray)",
               "list_where(given(1), list_transform(pg._repeats(given(1)), lambda _is_repeat: NOT _is_repeat))");

  meanings.Native("_discrete_position", DiscretePosition);
  meanings.Sql("_discrete(any, any)", "(given(1))[pg._discrete_position(given(2), len(given(1)))]");
  meanings.Custom("_percentile_disc(any, any)", ForEachFraction("_discrete"));

  meanings.Native("_continuous_position", ContinuousPosition);
  meanings.Sql("_between(any, any, any)", R"(CASE WHEN given(3) = 0 THEN given(1) )"
                                          R"(ELSE pg."+"(given(1), pg."*"(pg."-"(given(2), given(1)), given(3))) END)");
  meanings.Custom("_at_position(any, any)", AtContinuousPosition);
  meanings.Sql("_continuous(any, any)", "pg._at_position(given(1), pg._continuous_position(given(2), len(given(1))))");
  meanings.Custom("_percentile_cont(any, any)", ForEachFraction("_continuous"));

  meanings.Native("_longest_run", LongestRun);
  meanings.Sql("_mode(any)", "(given(1))[pg._longest_run(pg._repeats(given(1)))]");
}

}  // namespace duckseal::postgres::functions

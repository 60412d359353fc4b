// The typed calls around the arguments and the results of aggregates and window functions.
//
// A typed call cannot choose an aggregate, since it stands either inside one or outside. So syntax/aggregates.cpp calls
// each aggregate that may be needed, and the calls inside give nulls to all but one. The call outside sees from their
// types which that is, and DuckDB drops the others from the plan.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/scaled_integers.hpp"

namespace duckseal::postgres::functions {
namespace {

/// DuckDB's sum of numbers with more digits may overflow, where their average cannot.
constexpr int kMostDigitsOfSafeSum = 20;

bool IsUnsizedNumeric(const SqlType& type) { return type.Is(Oid::kNumeric) && !type.HasFixedPlaces(); }

bool IsSpan(const SqlType& type) { return type.Is(Oid::kInterval) || type.Is(Oid::kTime); }

bool HasOwnSum(const SqlType& type) { return type.IsFloat() || IsUnsizedNumeric(type) || IsSpan(type); }

std::string ForOwnSum(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.Is(Oid::kTime)) return R"(pg."::interval"(given(1)))";
  if (HasOwnSum(type)) return call.As(1, SqlType::Of(type.oid));
  return type.Is(Oid::kInt2) || type.Is(Oid::kInt4) ? "CAST(NULL AS INTEGER)" : "CAST(NULL AS BOOLEAN)";
}

/// Takes our sum and DuckDB's.
std::string ChosenSum(TypedCall& call) {
  if (call.Type(1).Is(Oid::kInt4)) return "CAST(given(2) AS BIGINT)";
  return call.Type(1).Is(Oid::kBool) ? "given(2)" : "given(1)";
}

std::string ExactOrDouble(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (ScaledIntegers::CanRead(type)) return "given(1)";
  return call.As(1, SqlType::Of(type.IsNumber() && !type.IsFloat() ? Oid::kNumeric : Oid::kFloat8));
}

std::string ForOwnAverage(TypedCall& call) {
  if (IsSpan(call.Type(1))) return ForOwnSum(call);
  return call.Type(1).IsNumber() ? ExactOrDouble(call) : "CAST(NULL AS BOOLEAN)";
}

/// DuckDB's is left with dates and timestamps.
std::string ForAverage(TypedCall& call) {
  return call.Type(1).IsNumber() || IsSpan(call.Type(1)) ? "CAST(NULL AS DOUBLE)" : "given(1)";
}

std::string ForSafeSum(TypedCall& call) {
  const SqlType& type = call.Type(1);
  const bool is_safe = type.HasFixedPlaces() && type.whole_digits + type.places <= kMostDigitsOfSafeSum;
  return is_safe ? "given(1)" : "CAST(NULL AS DOUBLE)";
}

/// Takes our average and DuckDB's, and for a column also DuckDB's sum and count.
std::string ChosenAverage(TypedCall& call) {
  if (call.Count() == 4 && call.Type(3).HasFixedPlaces()) return R"(pg."/"(given(3), given(4)))";
  return call.Type(1).Is(Oid::kBool) ? "given(2)" : "given(1)";
}

/// A part or a separator. The last argument is the part, whose type holds for both.
std::string ForStringAgg(TypedCall& call) {
  if (call.Type(call.Count()).Is(Oid::kBytea)) return call.As(1, SqlType::Of(Oid::kBytea));
  return call.Type(1).holder == "VARCHAR" ? "given(1)" : R"(pg."::text"(given(1)))";
}

std::string CheckedArray(TypedCall& call) {
  if (!EndsWith(call.Type(1).Element().holder, "]")) return "given(1)";
  throw SqlError("0A000",
                 "array_agg of arrays is not supported, since an array may have only one dimension. Use jsonb_agg, or "
                 "list() for a list of lists");
}

/// DISTINCT in an aggregate compares the bytes of our own types, and equal values may have different ones.
std::string DistinctValues(TypedCall& call) {
  return AllMeanings().FindOwnType(call.Type(1).Element().holder) == nullptr ? "given(1)"
                                                                             : R"(pg."without repeats"(given(1)))";
}

/// The first argument, in the type that all of them have in common.
std::string WithCommonType(TypedCall& call) {
  const std::optional<SqlType> common = CommonType(call.Types());
  return common ? call.As(1, *common) : "given(1)";
}

}  // namespace

void AddAggregates(Meanings& meanings) {
  meanings.Otherwise("_for own sum", ForOwnSum);
  meanings.Otherwise("_for sum",
                     [](TypedCall& call) { return HasOwnSum(call.Type(1)) ? "CAST(NULL AS INTEGER)" : "given(1)"; });
  meanings.Otherwise("_chosen sum", ChosenSum);

  meanings.Otherwise("_for own avg", ForOwnAverage);
  meanings.Otherwise("_for avg", ForAverage);
  meanings.Otherwise("_for safe sum", ForSafeSum);
  meanings.Otherwise("_chosen avg", ChosenAverage);

  meanings.Otherwise("_for variance", ExactOrDouble);
  meanings.Otherwise("_for string_agg", ForStringAgg);
  meanings.Otherwise("_array_agg", CheckedArray);
  meanings.Otherwise("_distinct values", DistinctValues);

  meanings.Otherwise("_with common type", WithCommonType);
  meanings.Native("_for nth_value", [](int64_t number) {
    if (number <= 0) throw SqlError("22016", "argument of nth_value must be greater than zero");
    return number;
  });
  meanings.Otherwise("_for nth_value", [](TypedCall& /*call*/) { return "given(1)"; });
}

}  // namespace duckseal::postgres::functions

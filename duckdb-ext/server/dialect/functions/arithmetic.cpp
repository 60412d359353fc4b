// `+`, `-`, `*`, `/` and `%` of numbers, with `div` and `mod`.

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/floats.hpp"

namespace duckseal::postgres::functions {
namespace {

/// DuckDB keeps a result in 64 bits if its operands are, and fails if it does not fit. That is much faster, and with so
/// few places it leaves twelve digits before the point.
constexpr int kMostPlacesOfNarrowResult = 6;
constexpr int kWidestNarrowDecimal = 18;

template <class Integer>
void AddIntegerArithmetic(Meanings& meanings) {
  const SqlType type = kernels::Carrier<Integer>::Type();
  const std::string both = "(" + type.Name() + ", " + type.Name() + ")";
  // A bare constant is cast too, since DuckDB would give it the type of the other side.
  const std::string left = "CAST(given(1) AS " + type.holder + ") ";
  const std::string right = " CAST(given(2) AS " + type.holder + ")";
  for (const std::string symbol : {"+", "-", "*"}) meanings.Sql(symbol + both, left + symbol + right);
  meanings.Sql("+(" + type.Name() + ")", "$1");
  // DuckDB's negation widens a constant that has no positive twin.
  meanings.Sql("-(" + type.Name() + ")", "CAST(0 AS " + type.holder + ") - $1");
  meanings.Sql("mod" + both, R"(pg."%"($1, $2))");
  meanings.Native("/", [](Integer dividend, Integer divisor) -> Integer {
    if (divisor == 0) ThrowDivisionByZero();
    if (divisor == -1 && dividend == std::numeric_limits<Integer>::min())
      throw SqlError("22003", "integer out of range");
    return dividend / divisor;
  });
  meanings.Native("%", [](Integer dividend, Integer divisor) -> Integer {
    if (divisor == 0) ThrowDivisionByZero();
    return divisor == -1 ? 0 : dividend % divisor;
  });
}

template <class Float>
void AddFloatArithmetic(Meanings& meanings) {
  const std::string one = "(" + kernels::Carrier<Float>::Type().Name() + ")";
  meanings.Sql("+" + one, "$1");
  meanings.Sql("-" + one, "- $1");
  meanings.Native("+", [](Float a, Float b) { return Checked(a + b, std::isinf(a) || std::isinf(b), true); });
  meanings.Native("-", [](Float a, Float b) { return Checked(a - b, std::isinf(a) || std::isinf(b), true); });
  meanings.Native("*",
                  [](Float a, Float b) { return Checked(a * b, std::isinf(a) || std::isinf(b), a == 0 || b == 0); });
  meanings.Native("/", [](Float a, Float b) {
    if (b == 0 && !std::isnan(a)) ThrowDivisionByZero();
    return Checked(a / b, std::isinf(a), a == 0 || std::isinf(b));
  });
}

/// DuckDB's DECIMAL has PostgreSQL's rules for the places of a sum and of a product.
std::string NumericArithmetic(TypedCall& call) {
  const SqlType& left = call.Type(1);
  const SqlType& right = call.Type(2);
  const std::string& symbol = call.Name();
  std::string exactly = "pg.\"_" + symbol + "\"($1, $2)";
  if (!left.HasFixedPlaces() || !right.HasFixedPlaces()) return exactly;
  if (!left.IsDecimal() && !right.IsDecimal()) {
    return "CAST(given(1) AS HUGEINT) " + symbol + " CAST(given(2) AS HUGEINT)";
  }

  const bool is_product = symbol == "*";
  const int places = is_product ? left.places + right.places : std::max(left.places, right.places);
  const int digits = places + (is_product ? left.whole_digits + right.whole_digits
                                          : std::max(left.whole_digits, right.whole_digits) + 1);
  const int widest = std::max(left.whole_digits + left.places, right.whole_digits + right.places);
  const bool is_constant = call.At(1).is_constant && call.At(2).is_constant;
  const bool has_few_places = places <= kMostPlacesOfNarrowResult && !is_constant;
  if (widest > kWidestDecimal || (digits > kWidestDecimal + 1 && !(is_product && has_few_places))) return exactly;
  if (digits <= kWidestNarrowDecimal || widest > kWidestNarrowDecimal || has_few_places) {
    return "given(1) " + symbol + " given(2)";
  }
  return "CAST(given(1) AS " + DecimalType(kWidestNarrowDecimal + 1 - left.places, left.places) + ") " + symbol +
         " given(2)";
}

std::string NumericNegation(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.IsDecimal()) return "- given(1)";
  return type.HasFixedPlaces() ? "- CAST(given(1) AS HUGEINT)" : R"(pg."_-"($1))";
}

std::string NumericQuotient(TypedCall& call) {
  if (!call.Type(1).HasFixedPlaces() || !call.Type(2).HasFixedPlaces()) return R"(pg."_/"($1, $2))";
  // For `round`, as kBoundedQuotient in rounding.cpp describes. The last digit is for rounding up.
  const int whole_digits = call.Type(1).whole_digits + call.Type(2).places + 1;
  return "pg._quotient($1, $2, " + std::to_string(whole_digits) + ")";
}

std::string NumericRemainder(TypedCall& call) {
  const SqlType& left = call.Type(1);
  const SqlType& right = call.Type(2);
  const int digits = std::max(left.whole_digits, right.whole_digits) + std::max(left.places, right.places);
  const bool are_fixed = left.HasFixedPlaces() && right.HasFixedPlaces();
  if (are_fixed && !left.IsDecimal() && !right.IsDecimal()) {
    return "CAST(given(1) AS HUGEINT) % CAST(given(2) AS HUGEINT)";
  }
  return are_fixed && digits <= kWidestDecimal ? "given(1) % given(2)" : R"(pg."_%"($1, $2))";
}

/// DuckDB's `//` keeps the fraction of any DECIMAL. Many that have no places here, such as a year, are integers there.
std::string WholeQuotient(TypedCall& call) {
  const auto is_whole = [&](size_t number) {
    return call.Type(number).HasFixedPlaces() && call.Type(number).places == 0;
  };
  if (!is_whole(1) || !is_whole(2)) return call.AsDuckDbs();
  const auto as_integer = [&](size_t number) {
    const SqlType& type = call.Type(number);
    const std::string integer = type.whole_digits > kWidestNarrowDecimal ? "HUGEINT" : "BIGINT";
    return type.IsDecimal() ? "CAST(" + TypedCall::Given(number) + " AS " + integer + ")" : TypedCall::Given(number);
  };
  return as_integer(1) + " // " + as_integer(2);
}

}  // namespace

void AddArithmetic(Meanings& meanings) {
  AddIntegerArithmetic<int16_t>(meanings);
  AddIntegerArithmetic<int32_t>(meanings);
  AddIntegerArithmetic<int64_t>(meanings);
  AddFloatArithmetic<float>(meanings);
  AddFloatArithmetic<double>(meanings);
  for (const std::string symbol : {"+", "-", "*", "/"}) {
    const std::string as_doubles = "pg.\"" + symbol + "\"(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))";
    meanings.Sql(symbol + "(float4, float8)", as_doubles);
    meanings.Sql(symbol + "(float8, float4)", as_doubles);
  }

  for (const std::string symbol : {"+", "-", "*"}) meanings.Custom(symbol + "(numeric, numeric)", NumericArithmetic);
  meanings.Native("_+", [](const Numeric& a, const Numeric& b) { return a + b; });
  meanings.Native("_-", [](const Numeric& a, const Numeric& b) { return a - b; });
  meanings.Native("_*", [](const Numeric& a, const Numeric& b) { return a * b; });
  meanings.Sql("+(numeric)", "given(1)");
  meanings.Custom("-(numeric)", NumericNegation);
  meanings.Native("_-", [](const Numeric& number) { return -number; });
  meanings.Custom("/(numeric, numeric)", NumericQuotient);
  meanings.Native("_/", [](const Numeric& a, const Numeric& b) { return a / b; });
  meanings.Native("_quotient", [](const Numeric& a, const Numeric& b, int32_t /*whole_digits*/) { return a / b; });
  meanings.Otherwise("//", WholeQuotient);
  meanings.Native("div",
                  [](const Numeric& a, const Numeric& b) { return a.DividedBy(b, 0, Numeric::Rounding::kTowardZero); });
  meanings.Custom("%(numeric, numeric)", NumericRemainder);
  meanings.Custom("mod(numeric, numeric)", NumericRemainder);
  meanings.Native("_%", [](const Numeric& a, const Numeric& b) { return a % b; });
}

}  // namespace duckseal::postgres::functions

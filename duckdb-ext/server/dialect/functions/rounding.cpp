// Rounding, signs, the places of a numeric, and the buckets of a histogram.

#include <cmath>

#include "core/base/sql_error.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {
namespace {

using Rounding = Numeric::Rounding;

/// The kernel that divides two DECIMALs. Its last argument says how many digits the quotient can have before the point,
/// which its type cannot.
constexpr const char* kBoundedQuotient = "_quotient(numeric, numeric, int4)";

/// `round` and `trunc`. A DECIMAL stays one, and a quotient of two becomes one, if the places are constant and fit.
std::string ToPlaces(TypedCall& call) {
  const SqlType& type = call.Type(1);
  const bool is_truncated = call.Name() == "trunc";
  std::string exactly = "pg._" + call.Name() + (call.Count() == 1 ? "($1, 0)" : "($1, $2)");
  const bool has_places = call.Count() > 1 && call.Type(2).IsInteger();
  const int places = call.Count() == 1 ? 0 : has_places ? std::stoi(call.Constant(2).value_or("-1")) : -1;
  if (places < 0 || places > kWidestDecimal) return exactly;
  if (!type.HasFixedPlaces()) {
    const std::optional<int> whole_digits = typed_calls::LastArgumentOf(1, kBoundedQuotient);
    if (!whole_digits || *whole_digits < 0 || *whole_digits > kWidestDecimal - places) return exactly;
    return "CAST(" + (is_truncated ? exactly : "given(1)") + " AS " + DecimalType(*whole_digits, places) + ")";
  }
  if (places < type.places) return call.Name() + "(given(1), " + std::to_string(places) + ")";
  if (places == type.places && type.Is(Oid::kNumeric)) return "given(1)";
  if (type.whole_digits + places > kWidestDecimal) return exactly;
  return "CAST(given(1) AS " + DecimalType(type.whole_digits, places) + ")";
}

/// The next whole number in that direction, which is 1 or -1.
Numeric WholeTowards(int direction, const Numeric& number) {
  const Numeric whole = number.Rounded(0, Rounding::kTowardZero);
  return number.Sign() == direction && whole.Compare(number) != 0 ? whole + Numeric::Of(direction) : whole;
}

/// DuckDB's own function is right for a DECIMAL.
void AddForDecimals(Meanings& meanings, const std::string& name, const std::string& sql, const std::string& kernel) {
  meanings.Custom(name + "(numeric)",
                  [=](TypedCall& call) { return call.Type(1).IsDecimal() ? sql : "pg." + kernel + "($1)"; });
}

int PlacesNeeded(const Numeric& number) {
  int zeros = 0;
  while (zeros < number.Places() && number.Digits().DigitAt(zeros) == 0) zeros++;
  return number.Places() - zeros;
}

void AddPlaces(Meanings& meanings) {
  meanings.Native("scale", [](const Numeric& number) {
    return number.IsFinite() ? std::optional<int32_t>(number.Places()) : std::nullopt;
  });
  meanings.Native("min_scale", [](const Numeric& number) {
    return number.IsFinite() ? std::optional<int32_t>(PlacesNeeded(number)) : std::nullopt;
  });
  meanings.Native("trim_scale", [](const Numeric& number) { return number.Rounded(PlacesNeeded(number)); });
}

bool IsNan(double value) { return std::isnan(value); }
bool IsNan(const Numeric& value) { return value.IsNan(); }
bool IsFinite(double value) { return std::isfinite(value); }
bool IsFinite(const Numeric& value) { return value.IsFinite(); }
int Order(double a, double b) { return a < b ? -1 : a > b ? 1 : 0; }
int Order(const Numeric& a, const Numeric& b) { return a.Compare(b); }

int64_t BucketWithin(double offset, double width, int32_t count) {
  const double bucket = count * offset / width + 1;
  if (!std::isfinite(bucket) || std::isinf(width)) throw SqlError("22003", "value out of range: overflow");
  return static_cast<int64_t>(bucket);
}

int64_t BucketWithin(const Numeric& offset, const Numeric& width, int32_t count) {
  const Numeric before = (offset * Numeric::Of(count) / width).Rounded(0, Rounding::kTowardZero);
  return static_cast<int64_t>(before.AsScaled(0).value()) + 1;
}

template <class Number>
int32_t Bucket(const Number& value, const Number& first, const Number& last, int32_t count) {
  if (count <= 0) throw SqlError("2201G", "count must be greater than zero");
  if (IsNan(value)) throw SqlError("2201G", "operand cannot be NaN");
  if (!IsFinite(first) || !IsFinite(last)) throw SqlError("2201G", "lower and upper bounds must be finite");
  if (Order(first, last) == 0) throw SqlError("2201G", "lower bound cannot equal upper bound");
  const int direction = Order(first, last) < 0 ? 1 : -1;
  if (Order(value, first) * direction < 0) return 0;
  const bool is_beyond = Order(value, last) * direction >= 0;
  const int64_t bucket = is_beyond ? int64_t{count} + 1 : BucketWithin(value - first, last - first, count);
  if (bucket > INT32_MAX) throw SqlError("22003", "integer out of range");
  return static_cast<int32_t>(bucket);
}

}  // namespace

void AddRounding(Meanings& meanings) {
  meanings.Native("round", [](double value) { return std::nearbyint(value); });
  meanings.Sql("trunc(float8)", "trunc($1)");
  for (const std::string name : {"round", "trunc"}) {
    const Rounding rounding = name == "round" ? Rounding::kHalfAwayFromZero : Rounding::kTowardZero;
    meanings.Custom(name + "(numeric)", ToPlaces);
    meanings.Custom(name + "(numeric, int4)", ToPlaces);
    meanings.Native("_" + name,
                    [=](const Numeric& number, int32_t places) { return number.Rounded(places, rounding); });
  }
  for (const std::string name : {"ceil", "ceiling", "floor"}) {
    const int direction = name == "floor" ? -1 : 1;
    meanings.Sql(name + "(float8)", name + "($1)");
    AddForDecimals(meanings, name, name + "(given(1))", "_" + name);
    meanings.Native("_" + name, [=](const Numeric& number) { return WholeTowards(direction, number); });
  }

  meanings.Native("sign", [](double value) -> double { return Order(value, 0); });
  AddForDecimals(meanings, "sign", "CAST(sign(given(1)) AS DECIMAL(1,0))", "_sign");
  meanings.Native("_sign", [](const Numeric& number) { return number.IsNan() ? number : Numeric::Of(number.Sign()); });
  for (const std::string name : {"abs", "@"}) {
    for (const char* type : {"int2", "int4", "int8", "float4", "float8"})
      meanings.Sql(name + "(" + type + ")", "abs($1)");
    meanings.Custom(name + "(numeric)",
                    [](TypedCall& call) { return call.Type(1).HasFixedPlaces() ? "abs(given(1))" : "pg._abs($1)"; });
  }
  meanings.Native("_abs", [](const Numeric& number) { return number.Abs(); });
  AddPlaces(meanings);

  meanings.Native("width_bucket", Bucket<double>);
  meanings.Native("width_bucket", Bucket<Numeric>);
  meanings.Sql("width_bucket(anycompatible, anycompatiblearray)",
               "CASE WHEN $1 IS NULL THEN NULL WHEN len(list_filter($2, lambda _e: _e IS NULL)) > 0 "
               "THEN error('thresholds array must not contain NULLs') "
               "ELSE CAST(len(list_filter($2, lambda _e: _e <= $1)) AS INTEGER) END");
}

}  // namespace duckseal::postgres::functions

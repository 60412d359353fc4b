// `numeric` is held by a DECIMAL while all its values have the same places and fit, and by an own type otherwise.
// Here are its casts, and those of other numbers that DuckDB runs differently.

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/floats.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres::functions {
namespace {

template <class Integer>
Integer Rounded(const Numeric& number) {
  const char* name = TypeOf(kernels::Carrier<Integer>::Type().oid).sql_name;
  if (!number.IsFinite()) throw SqlError("0A000", "cannot convert " + number.Text() + " to " + name);
  const std::optional<Int128> whole = number.AsScaled(0);
  if (!whole || *whole != static_cast<Integer>(*whole)) throw SqlError("22003", std::string(name) + " out of range");
  return static_cast<Integer>(*whole);
}

std::string CastToNumeric(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.Is(Oid::kNumeric)) return "given(1)";
  if (type.IsInteger()) return "CAST(given(1) AS " + DecimalType(type.whole_digits, 0) + ")";
  const auto text = type.IsUnknown() && call.At(1).is_bare_constant ? call.Constant(1) : std::nullopt;
  return call.As(1, text ? SqlType::OfDuckDb(ExactTypeFor({*text})) : SqlType::Of(Oid::kNumeric));
}

Numeric Fitted(const Numeric& number, int32_t precision, int32_t places) {
  Numeric rounded = number.Rounded(places);
  if (!rounded.IsNan() && (!rounded.IsFinite() || (!rounded.IsZero() && rounded.Exponent() >= precision - places))) {
    throw SqlError("22003", "numeric field overflow");
  }
  return rounded;
}

std::string FitNumeric(TypedCall& call) {
  const int precision = std::stoi(call.Constant(2).value_or("0"));
  const int places = call.Count() > 2 ? std::stoi(call.Constant(3).value_or("0")) : 0;
  if (precision < 1 || precision > 1000) throw SqlError("22023", "NUMERIC precision must be between 1 and 1000");
  if (precision <= kWidestDecimal && places >= 0 && places <= precision) {
    return "CAST(given(1) AS " + DecimalType(precision - places, places) + ")";
  }
  return "pg._fit_numeric(given(1), given(2), " + std::to_string(places) + ")";
}

template <class Float>
std::string FloatAsText(Float value) {
  std::string text;
  AppendFloat(text, value);
  return text;
}

/// DuckDB leaves out the zero before the point if the type has no room for a digit there.
std::string NumericAsText(TypedCall& call) {
  return call.Type(1).whole_digits > 0 ? "CAST(given(1) AS VARCHAR)" : "CAST($1 AS VARCHAR)";
}

}  // namespace

void AddNumericType(Meanings& meanings) {
  constexpr int kDigitsOfReal = 6;
  // DuckDB's own functions, such as `median`, take it as they take a DECIMAL that they have no form for.
  constexpr int64_t kCostOfDouble = 104;
  meanings.AddOwnType(Oid::kNumeric,
                      {"BLOB", KernelOf([](Bytes text) { return Numeric::Parse(text); }),
                       KernelOf([](const Numeric& number) { return number.Text(); }),
                       KernelOf([](Bytes held) { return ByteaValue{std::string(Numeric::SortKeyOf(held))}; })});
  meanings.AddConversion({KernelOf([](const Numeric& number) { return number.AsDouble(); }), kCostOfDouble});
  meanings.AddConversion({KernelOf(Rounded<int16_t>)});
  meanings.AddConversion({KernelOf(Rounded<int32_t>)});
  meanings.AddConversion({KernelOf(Rounded<int64_t>)});
  meanings.AddConversion({KernelOf([](double value) { return Numeric::OfFloat(value); })});
  meanings.AddConversion({KernelOf([](float value) { return Numeric::OfFloat(value, kDigitsOfReal); })});

  meanings.Otherwise("::numeric", CastToNumeric);
  meanings.Custom("fit numeric(any, int4...)", FitNumeric);
  meanings.Native("_fit_numeric", Fitted);

  meanings.Custom("::text(numeric)", NumericAsText);
  meanings.Native("::text", FloatAsText<float>);
  meanings.Native("::text", FloatAsText<double>);
  meanings.Native("::float4",
                  [](double value) { return Checked(static_cast<float>(value), std::isinf(value), value == 0); });
}

}  // namespace duckseal::postgres::functions

#include "server/dialect/values/number_input.hpp"

#include <charconv>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {
namespace {

template <class Number>
std::string Respelled(const PgType& type, Bytes text) {
  Bytes bare = Trim(text);
  if (StartsWith(bare, "+") && !StartsWith(bare, "+-")) bare.remove_prefix(1);
  Number value = 0;
  const auto [end, error] = std::from_chars(bare.data(), bare.data() + bare.size(), value);
  if (error == std::errc::result_out_of_range) {
    throw SqlError("22003", "value " + Quoted(text) + " is out of range for type " + type.sql_name);
  }
  if (error != std::errc() || end != bare.data() + bare.size()) {
    throw SqlError("22P02", std::string("invalid input syntax for type ") + type.sql_name + ": " + Quoted(text));
  }
  if constexpr (std::is_integral_v<Number>) {
    return std::string(bare);
  } else {
    std::string shortest;
    AppendFloat(shortest, value);
    return shortest;
  }
}

}  // namespace

std::string NumberForDuckDb(const PgType& type, Bytes text) {
  switch (type.oid) {
    case Oid::kInt2:
      return Respelled<int16_t>(type, text);
    case Oid::kInt4:
      return Respelled<int32_t>(type, text);
    case Oid::kInt8:
      return Respelled<int64_t>(type, text);
    case Oid::kFloat4:
      return Respelled<float>(type, text);
    case Oid::kFloat8:
      return Respelled<double>(type, text);
    default:
      if (const std::optional<Decimal> number = Decimal::Parse(text)) return number->Text();
      Numeric::Parse(text);  // It is only checked, since a few characters can stand for 100,000 digits.
      return std::string(text);
  }
}

}  // namespace duckseal::postgres

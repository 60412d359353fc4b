// `value operator ANY (array)`, and ALL. Each takes the value, the array and the operator's symbol.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/arrays.hpp"

namespace duckseal::postgres::functions {
namespace {

/// One without a type is an array of what the operator expects beside the value.
SqlType ArrayType(const TypedCall& call, const std::string& symbol) {
  const SqlType& value = call.Type(1);
  const SqlType& array = call.Type(2);
  if (array.is_array && array.oid != Oid::kUnknown) return array;
  if (array.oid != Oid::kUnknown) throw SqlError("42809", "op ANY/ALL (array) requires array on right side");
  if (value.IsUnknown() || symbol.find_first_of("~?") != std::string::npos) return SqlType::Of(Oid::kText, true);
  return value.oid == Oid::kOther || value.is_array ? value.Array() : SqlType::Of(value.oid, true);
}

/// The type in which `=` compares the two.
std::optional<SqlType> ComparedType(const SqlType& value, const SqlType& element) {
  if (value.holder == element.holder) return element;
  if (value.HasFixedPlaces() && element.HasFixedPlaces() && (value.IsDecimal() || element.IsDecimal())) {
    const int whole_digits = std::max(value.whole_digits, element.whole_digits);
    const int places = std::max(value.places, element.places);
    if (whole_digits + places <= kWidestDecimal) return SqlType::OfDuckDb(DecimalType(whole_digits, places));
  }
  std::optional<SqlType> common = CommonType({value, element});
  if (!common || value.IsUnknown()) return common;
  if (common->IsFloat()) return SqlType::Of(Oid::kFloat8);
  return common->Is(Oid::kBpchar) ? SqlType::Of(Oid::kText) : common;
}

/// Known only of a constant.
std::optional<bool> HasNullElement(TypedCall& call) {
  const SqlType& array = call.Type(2);
  const std::optional<std::string> text = array.oid == Oid::kOther ? std::nullopt : call.Constant(2);
  if (!text) return std::nullopt;
  if (Lower(*text).find("null") == std::string::npos) return false;
  const std::optional<Elements> elements = ParseArray(*text);
  if (!elements) return std::nullopt;
  return std::find(elements->begin(), elements->end(), std::nullopt) != elements->end();
}

/// DuckDB makes an IN of `list_contains` with a constant, which it hashes, and by which it skips files.
std::string IsAmong(TypedCall& call, const SqlType& array, const SqlType& compared) {
  const std::string list = "CAST(" + call.As(2, array) + " AS " + compared.Array().holder + ")";
  std::string contains = "list_contains(" + list + ", " + call.As(1, compared) + ")";
  const std::optional<bool> has_null = HasNullElement(call);
  if (has_null) return *has_null ? contains + " OR NULL" : contains;
  return contains + " OR (list_position(" + call.As(2, array) + ", NULL) IS NOT NULL AND NULL)";
}

std::string Quantified(TypedCall& call, bool is_any) {
  const std::string symbol = call.Constant(3).value_or("");
  const SqlType array = ArrayType(call, symbol);
  if (symbol == (is_any ? "=" : "<>")) {
    if (const std::optional<SqlType> compared = ComparedType(call.Type(1), array.Element())) {
      return (is_any ? "(" : "NOT (") + IsAmong(call, array, *compared) + ")";
    }
  }
  return "pg._decided_by(list_transform(" + call.As(2, array) + ", lambda _e: pg." + SqlName(symbol) +
         "(given(1), _e)), " + (is_any ? "true)" : "false)");
}

/// One test with that result settles it. Otherwise a null might have been one.
std::optional<bool> DecidedBy(const ArrayOf<bool>& tests, bool result) {
  if (std::find(tests.begin(), tests.end(), result) != tests.end()) return result;
  if (std::find(tests.begin(), tests.end(), std::nullopt) != tests.end()) return std::nullopt;
  return !result;
}

}  // namespace

void AddQuantifiers(Meanings& meanings) {
  meanings.Custom("any of array(any, any, text)", [](TypedCall& call) { return Quantified(call, true); });
  meanings.Custom("all of array(any, any, text)", [](TypedCall& call) { return Quantified(call, false); });
  meanings.Native("_decided_by", DecidedBy);
}

}  // namespace duckseal::postgres::functions

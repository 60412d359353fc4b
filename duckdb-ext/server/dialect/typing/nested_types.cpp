#include "server/dialect/typing/nested_types.hpp"

#include "core/base/text.hpp"
#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/typing/meanings.hpp"

namespace duckseal::postgres {

bool IsRow(const SqlType& type) { return !type.is_array && (HasFieldNames(type) || StartsWith(type.holder, "TUPLE")); }

bool HasFieldNames(const SqlType& row) { return StartsWith(row.holder, "STRUCT"); }

size_t FieldCount(const SqlType& row) {
  const Tokens tokens(row.holder);
  if (!tokens.Is(1, "(") || tokens.Is(2, ")")) return 0;
  size_t count = 1;
  for (size_t at = 2; at < tokens.Size(); at++) {
    if (tokens.Is(at, "(")) at = tokens.Partner(at);
    if (tokens.Is(at, ",")) count++;
  }
  return count;
}

bool HasField(const SqlType& row, const std::string& name) {
  const Tokens tokens(row.holder);
  for (size_t at = 2; at < tokens.Size(); at++) {
    if ((at == 2 || tokens.Is(at - 1, ",")) && Lower(tokens.Name(at)) == Lower(name)) return true;
    if (tokens.Is(at, "(")) at = tokens.Partner(at);
  }
  return false;
}

std::string FieldOf(const SqlType& row, const std::string& value, size_t number) {
  return (HasFieldNames(row) ? "struct_extract_at(" : "struct_extract(") + value + ", " + std::to_string(number) + ")";
}

bool HoldsOwnType(const SqlType& type) {
  const Tokens tokens(type.holder);
  for (size_t at = 0; at < tokens.Size(); at++) {
    const bool is_field_name = tokens.IsName(at + 1);
    if (!is_field_name && AllMeanings().FindOwnType(tokens.Text(at)) != nullptr) return true;
  }
  return false;
}

}  // namespace duckseal::postgres

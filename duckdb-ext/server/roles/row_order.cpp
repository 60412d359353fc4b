#include "server/roles/row_order.hpp"

#include <set>

namespace duckseal::roles {

std::string TieBreakerOf(const std::vector<Column>& columns) {
  static const std::set<std::string> kExact = {
      "BOOLEAN", "SMALLINT", "INTEGER", "BIGINT",    "DATE",
      "TIME",    "UUID",     "BLOB",    "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"};
  std::vector<std::string> texts = {"0"};
  for (const Column& column : columns) {
    const bool is_decimal = StartsWith(column.type, "DECIMAL(") && EndsWith(column.type, ")");
    if (is_decimal || kExact.count(column.type) > 0) continue;
    texts.push_back("system.main.encode(CAST(" + SqlName(column.name) + " AS VARCHAR))");
  }
  return "CAST(system.main.hash(" + Join(texts, ", ") + ") >> 32 AS UINTEGER)";
}

std::string OrderByAll(const std::vector<Column>& columns, const std::string& tie_breaker) {
  std::string clause = " ORDER BY ";
  for (size_t place = 1; place <= columns.size(); place++) clause += std::to_string(place) + ", ";
  return clause + tie_breaker;
}

}  // namespace duckseal::roles

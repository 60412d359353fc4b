#include "server/dialect/syntax/table_names.hpp"

#include <set>

#include "core/base/text.hpp"
#include "server/roles/names.hpp"

namespace duckseal::postgres {
namespace {

/// In `a.order`, `AS order` and `IS DISTINCT FROM`, the word begins no clause.
bool IsClause(const Tokens& tokens, size_t at, std::initializer_list<std::string_view> words) {
  return tokens.IsAny(at, words) && !tokens.IsAny(at - 1, {".", "as", "distinct"});
}

std::set<std::string> NamesOfWithQueries(const Tokens& tokens) {
  std::set<std::string> names;
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (!tokens.IsName(at) || !tokens.IsAny(at - 1, {"with", "recursive", ","})) continue;
    const size_t as = tokens.Is(at + 1, "(") ? tokens.Partner(at + 1) + 1 : at + 1;
    if (tokens.Is(as, "as") && tokens.IsAny(as + 1, {"(", "materialized", "not"})) names.insert(Lower(tokens.Name(at)));
  }
  return names;
}

}  // namespace

bool TableName::IsInTemporarySchema() const {
  return schema == "pg_temp" || schema == roles::kTemporarySchemaName || schema == "temp" || schema == "main";
}

TableName TableNameAt(const Tokens& tokens, size_t begin) {
  TableName table{"", tokens.Name(begin), begin, begin + 1};
  for (; tokens.Is(table.end, ".") && tokens.IsName(table.end + 1); table.end += 2) {
    table.schema = std::move(table.name);
    table.name = tokens.Name(table.end + 1);
  }
  return table;
}

std::vector<TableName> TablesNamedIn(const Tokens& tokens) {
  const std::set<std::string> with_queries = NamesOfWithQueries(tokens);
  std::vector<TableName> tables;
  // For each open bracket, whether a list of tables is being read in it.
  std::vector<bool> is_in_list = {false};
  for (size_t at = 0; at < tokens.Size(); at++) {
    const size_t before = at - (tokens.Is(at - 1, "only") ? 2 : 1);
    const bool begins_item =
        is_in_list.back() && (IsClause(tokens, before, {"from", "join", "using"}) || tokens.IsAny(before, {",", "("}));
    if (tokens.IsAny(at, {"(", "[", "{"})) {
      is_in_list.push_back(begins_item && !tokens.Is(before, "using"));
    } else if (tokens.IsAny(at, {")", "]", "}"})) {
      if (is_in_list.size() > 1) is_in_list.pop_back();
    } else if (IsClause(tokens, at, {"from", "using"})) {
      is_in_list.back() = true;
    } else if (IsClause(tokens, at,
                        {"select", "with", "values", "where", "group", "having", "window", "qualify", "order", "limit",
                         "set", "returning"})) {
      is_in_list.back() = false;
    } else if (tokens.IsName(at) && (begins_item || IsClause(tokens, before, {"into", "update", "table"}))) {
      TableName table = TableNameAt(tokens, at);
      const bool is_function = begins_item && tokens.Is(table.end, "(");
      const bool is_with_query = table.schema.empty() && with_queries.count(Lower(table.name)) > 0;
      if (!is_function && !is_with_query) tables.push_back(std::move(table));
    }
  }
  return tables;
}

size_t FindOutsideBrackets(const Tokens& tokens, size_t begin, size_t end,
                           std::initializer_list<std::string_view> words) {
  for (size_t at = begin; at < end; at++) {
    if (IsClause(tokens, at, words)) return at;
    if (tokens.IsAny(at, {"(", "[", "{"})) at = tokens.Partner(at);
  }
  return end;
}

}  // namespace duckseal::postgres

#include "server/roles/names.hpp"

#include "core/base/text.hpp"
#include "server/dialect/syntax/operands.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

size_t AfterCatalogQualifier(const Tokens& tokens, size_t at) {
  return tokens.Name(at) == "pg_catalog" && tokens.Is(at + 1, ".") ? at + 2 : at;
}

/// Whether the word stands in a cast, or in the definition of a column.
bool IsType(const Tokens& tokens, size_t at) {
  if (tokens.Is(at - 1, "::")) return true;
  if (tokens.Is(at - 1, "as")) {
    const size_t end = TypeEnd(tokens, at);
    return tokens.Is(end, ")") && tokens.IsAny(tokens.Partner(end) - 1, {"cast", "try_cast"});
  }
  const bool follows_name = tokens.IsName(at - 1) && OperandEnd(tokens, at - 1) == at;
  return tokens.IsAny(0, {"create", "alter"}) && follows_name && tokens.IsAny(at - 2, {"(", ",", "add", "column"}) &&
         !tokens.Is(at, "oid");
}

bool EndsSelectList(const Tokens& tokens, size_t at) {
  if (tokens.IsName(at) && tokens.Is(at - 1, ".")) return false;
  if (tokens.Is(at, "from")) return !tokens.Is(at - 1, "distinct");
  if (tokens.Is(at, "group")) return tokens.Is(at + 1, "by");
  return at >= tokens.Size() || tokens.IsAny(at, {")", ";", "select", "where", "having", "window", "qualify", "order",
                                                  "limit", "offset", "union", "intersect", "except", "into"});
}

/// DuckDB expands these into columns that it names itself.
bool Expands(const Tokens& tokens, size_t begin, size_t end) {
  constexpr size_t kLongestSearch = 256;
  for (size_t at = begin; at < std::min(end, begin + kLongestSearch); at++) {
    if (tokens.IsAny(at, {"columns", "unpack"}) && tokens.Is(at + 1, "(")) return true;
  }
  return tokens.Is(begin, "unnest");
}

/// What PostgreSQL calls the column of this operand, where that is a function's or a column's name.
std::string OwnName(const Tokens& tokens, size_t begin, size_t end) {
  const bool is_cast_call = tokens.Is(begin, "cast") && tokens.Is(begin + 1, "(");
  size_t at = is_cast_call ? begin + 2 : begin;
  if (is_cast_call && !tokens.Is(OperandEnd(tokens, at), "as")) return "";
  while (tokens.IsName(at) && tokens.Is(at + 1, ".")) at += 2;
  const bool is_call = tokens.Is(at + 1, "(");
  const bool is_cast = tokens.Is(at + 1, is_cast_call ? "as" : "::");
  // An alias would hide what these words stand for.
  const bool is_constant =
      tokens.IsAny(at, {"null", "true", "false", "user", "session_user", "localtime", "localtimestamp"}) ||
      StartsWith(tokens.Name(at), "current_");
  if (!tokens.IsName(at) || !(is_call || (is_cast && !is_constant)) || Expands(tokens, begin, end)) return "";
  return is_call || tokens.KindAt(at) == Tokens::Kind::kQuotedName ? tokens.Name(at) : std::string(tokens.Text(at));
}

void NameColumn(Pass& pass, size_t begin, size_t end) {
  const Tokens& tokens = pass.tokens;
  const size_t operand_end = OperandEnd(tokens, begin);
  if (operand_end == begin) return;
  // PostgreSQL's returns rows, and DuckDB's a list.
  if (pass.result.reads_pg_catalog && tokens.Is(begin, "generate_series") &&
      tokens.Partner(begin + 1) + 1 == operand_end) {
    pass.edits.Prepend(begin, "unnest(");
    pass.edits.Append(operand_end - 1, ")");
  }
  const std::string name = operand_end == end ? OwnName(tokens, begin, end) : "";
  if (!name.empty()) pass.edits.Append(end - 1, " AS " + SqlName(name) + " ");
}

}  // namespace

void OperatorsAndCollations(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (tokens.Is(at, "operator") && tokens.Is(at + 1, "(")) {
    const size_t symbol = AfterCatalogQualifier(tokens, at + 2);
    if (tokens.KindAt(symbol) != Tokens::Kind::kOperator || !tokens.Is(symbol + 1, ")")) return;
    pass.edits.Replace(at, symbol + 2, " " + std::string(tokens.Text(symbol)) + " ");
  } else if (tokens.Is(at, "collate")) {
    const size_t name = AfterCatalogQualifier(tokens, at + 1);
    if (tokens.Name(name) == "default") pass.edits.Replace(at, name + 1, " ");
  }
}

void Schemas(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at + 1, ".") || !tokens.IsName(at + 2)) return;
  const bool has_database = tokens.Is(at - 1, ".");
  if (has_database && tokens.Name(at - 2) != roles::kDatabase) return;
  const size_t begin = has_database ? at - 2 : at;
  const std::string schema = tokens.Name(at);
  if (schema == "information_schema") {
    pass.edits.Replace(begin, at + 1, roles::kInformationSchema);
  } else if (schema == "pg_temp" || schema == roles::kTemporarySchemaName) {
    pass.edits.Replace(begin, at + 1, "temp.main");
  } else if (schema == "pg_catalog" && pass.pg_catalog.relations.count(tokens.Name(at + 2)) > 0) {
    pass.edits.Replace(begin, at + 1, roles::kPgCatalogSchema);
  } else if (schema == "pg_catalog") {  // Functions and types are found by the search path.
    pass.edits.Replace(begin, at + 2, " ");
  }
}

void AliasesAndOnly(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (tokens.Is(at, "only") && tokens.IsAny(at - 1, {"from", "join"}) && tokens.IsName(at + 1))
    pass.edits.Replace(at, "");
  const bool is_alias = tokens.Is(at - 1, "as") && tokens.KindAt(at) == Tokens::Kind::kWord;
  if (is_alias && tokens.Text(at) != tokens.Name(at)) pass.edits.Replace(at, tokens.Name(at));
}

void TypeNames(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  const bool is_char = tokens.Text(at) == "\"char\"";
  if (!(is_char || tokens.IsAny(at, {"oid", "float", "numeric", "decimal"})) || !IsType(tokens, at)) return;
  if (is_char || tokens.Is(at, "oid")) return pass.edits.Replace(at, TypeOf(is_char ? Oid::kChar : Oid::kOid).holder);
  if (!tokens.Is(at + 1, "(")) return pass.edits.Replace(at, tokens.Is(at, "float") ? "DOUBLE" : "DECIMAL(38,10)");
  const std::string_view width = tokens.Text(at + 2);
  const bool is_too_wide =
      tokens.KindAt(at + 2) == Tokens::Kind::kNumber && (width.size() > 2 || (width.size() == 2 && width > "38"));
  if (is_too_wide && !tokens.Is(at, "float")) pass.edits.Replace(at + 2, "38");
}

void TableOids(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (at != 0 || !pass.result.reads_pg_catalog) return;
  // Where each table of pg_catalog is named, by its alias. Those right after FROM are also under the empty one.
  std::map<std::string, std::set<size_t>> named;
  for (size_t table = 0; table < tokens.Size(); table++) {
    if (pass.pg_catalog.relations.count(tokens.Name(table)) == 0 || tokens.Is(table + 1, ".")) continue;
    named[tokens.Name(table)].insert(table);
    if (tokens.IsName(table + 1)) named[tokens.Name(table + (tokens.Is(table + 1, "as") ? 2 : 1))].insert(table);
    if (tokens.Is(table - (tokens.Is(table - 1, ".") ? 3 : 1), "from")) named[""].insert(table);
  }
  bool is_in_select_list = false;
  for (size_t word = 0; word < tokens.Size(); word++) {
    if (tokens.IsAny(word, {"select", "from"})) is_in_select_list = tokens.Is(word, "select");
    if (!tokens.Is(word, "tableoid") || tokens.Is(word - 1, "as")) continue;
    const size_t begin = tokens.Is(word - 1, ".") ? word - 2 : word;
    const std::set<size_t>& places = named[begin == word ? "" : tokens.Name(begin)];
    if (places.empty()) continue;
    auto table = places.lower_bound(word);
    if (table == places.end() || (!is_in_select_list && table != places.begin())) table--;
    const bool is_column =
        is_in_select_list && tokens.IsAny(begin - 1, {"select", ","}) && tokens.IsAny(word + 1, {",", "from"});
    pass.edits.Replace(
        begin, word + 1,
        SqlString("pg_catalog." + tokens.Name(*table)) + "::regclass::pg_oid" + (is_column ? " AS tableoid" : ""));
  }
}

void ColumnNames(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "select") || tokens.Is(at - 1, ".")) return;
  if (tokens.Is(at + 1, "from") && tokens.Is(at - 2, "exists")) return pass.edits.Append(at, " NULL");
  size_t begin = at + (tokens.IsAny(at + 1, {"distinct", "all"}) ? 2 : 1);
  if (tokens.Is(begin, "on") && tokens.Is(begin + 1, "(")) begin = tokens.Partner(begin + 1) + 1;
  for (size_t end = begin;; end++) {
    if (EndsSelectList(tokens, end)) return NameColumn(pass, begin, end);
    if (tokens.Is(end, ",")) {
      NameColumn(pass, begin, end);
      begin = end + 1;
    } else if (tokens.IsAny(end, {"(", "[", "{"})) {
      end = tokens.Partner(end);
    }
  }
}

}  // namespace duckseal::postgres::rules

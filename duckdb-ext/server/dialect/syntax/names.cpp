#include "server/roles/names.hpp"

#include "core/base/text.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

size_t AfterCatalogQualifier(const Tokens& tokens, size_t at) {
  return tokens.Name(at) == "pg_catalog" && tokens.Is(at + 1, ".") ? at + 2 : at;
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
    const std::string collation = tokens.Name(name);
    if (collation == "default" || collation == "C.utf8" || collation == "C.UTF-8")
      pass.edits.Replace(at, name + 1, " ");
    if (collation == "ucs_basic") pass.edits.Replace(name, "\"C\"");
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

void IndexNames(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (at > 2 || !tokens.Is(0, "create") || !tokens.Is(at, "index") || !tokens.Is(at + 1, "on")) return;
  std::string name;
  for (size_t word = at + 2; word < tokens.Size(); word++) {
    if (tokens.IsName(word) && !tokens.IsAny(word, {"using", "btree", "asc", "desc"})) name += tokens.Name(word) + "_";
  }
  pass.edits.Append(at, " " + SqlName(name + "idx"));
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

}  // namespace duckseal::postgres::rules

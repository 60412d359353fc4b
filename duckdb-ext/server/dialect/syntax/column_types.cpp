// The types in the definitions of columns. DuckDB takes `float` for `real` and `numeric` for one with three places, and
// ignores a length.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/rules.hpp"
#include "server/dialect/syntax/type_names.hpp"

namespace duckseal::postgres::rules {
namespace {

/// Whether storing a value in such a column may cut, pad or round it, where the holder would not.
bool HasLimit(const TypeName& name) {
  constexpr int kPlacesOfMicroseconds = 6;
  const PgType& type = *name.type->element;
  if (!name.fields.empty()) return true;
  if (name.modifiers.empty() || StartsWith(name.for_duckdb, "DECIMAL")) return false;
  return (type.category != 'D' && type.category != 'T') || name.modifiers[0] < kPlacesOfMicroseconds;
}

/// A constraint cannot change a value, so it refuses one that PostgreSQL would change. Its message begins as
/// sql_state.cpp expects, and pg_catalog leaves it out by that.
std::string CheckOfLimit(const std::string& column, const std::string& written, const TypeName& name) {
  const bool is_varchar = name.type->element->oid == Oid::kVarchar;
  const std::string message =
      is_varchar ? "SQLSTATE 22001 value too long for type " + written
                 : "SQLSTATE 22000 value does not fit type " + written + " exactly. Cast it to that type";
  return " CHECK (CASE WHEN concat(CAST(" + column + " AS " + written + ")) = concat(" + column +
         ") THEN true ELSE error(" + SqlString(message) + ") END)";
}

void Respell(Pass& pass, size_t column, size_t begin, bool may_add_check) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.IsName(column) || !tokens.IsName(begin)) return;
  const TypeName name = ReadTypeName(tokens, begin);
  if (!name.type) return;
  const std::string written(tokens.Text(begin, name.end));
  if (HasLimit(name) && !may_add_check) {
    throw SqlError("0A000", "ALTER TABLE cannot give a column the type " + Quoted(written) +
                                ". Write it without its length or precision, or use text");
  }
  const std::string check = HasLimit(name) ? CheckOfLimit(std::string(tokens.Text(column)), written, name) : "";
  pass.edits.Replace(begin, name.end, name.for_duckdb + check);
}

size_t AfterTableName(const Tokens& tokens, size_t at) {
  if (tokens.Is(at, "if")) at += tokens.Is(at + 1, "not") ? 3 : 2;
  if (tokens.Is(at, "only") && tokens.IsName(at + 1)) at++;
  while (tokens.Is(at + 1, ".")) at += 2;
  return at + 1;
}

void InNewTable(Pass& pass, size_t open) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(open, "(") || tokens.Partner(open) == Tokens::kNowhere) return;
  for (size_t at = open; at < tokens.Partner(open); at++) {
    const bool begins_item = at == open || tokens.Is(at, ",");
    if (begins_item && !tokens.IsAny(at + 1, {"constraint", "like"})) Respell(pass, at + 1, at + 2, true);
    if (at > open && tokens.IsAny(at, {"(", "[", "{"})) at = tokens.Partner(at);
  }
}

void InChangeOfTable(Pass& pass, size_t verb) {
  const Tokens& tokens = pass.tokens;
  size_t column = verb + (tokens.Is(verb + 1, "column") ? 2 : 1);
  if (tokens.Is(verb, "add") && !tokens.Is(column, "constraint")) {
    if (tokens.Is(column, "if")) column += 3;
    Respell(pass, column, column + 1, false);
  } else if (tokens.Is(verb, "alter")) {
    const size_t word = column + (tokens.Is(column + 2, "data") ? 3 : 1);
    if (tokens.Is(word, "type")) Respell(pass, column, word + 1, false);
  }
}

}  // namespace

void ColumnTypes(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (at != 0 || !tokens.IsAny(0, {"create", "alter"})) return;
  size_t table = 1;
  while (tokens.IsAny(table, {"or", "replace", "local", "global", "temp", "temporary"})) table++;
  if (!tokens.Is(table, "table")) return;
  const size_t after_name = AfterTableName(tokens, table + 1);
  if (tokens.Is(0, "create")) return InNewTable(pass, after_name);
  for (size_t verb = after_name; verb < tokens.Size(); verb++) {
    if (verb == after_name || tokens.Is(verb - 1, ",")) InChangeOfTable(pass, verb);
    if (tokens.IsAny(verb, {"(", "[", "{"})) verb = tokens.Partner(verb);
  }
}

}  // namespace duckseal::postgres::rules

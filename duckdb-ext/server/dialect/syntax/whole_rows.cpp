// A table's whole row as the argument of a function that makes JSON: `json_agg(t)`, or `to_jsonb(t.*)`. Also
// `count(t)` and `t IS NULL`.

#include "server/dialect/syntax/from_items.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

bool TakesRows(const Tokens& tokens, size_t at) {
  return tokens.Is(at + 1, "(") &&
         tokens.IsAny(at, {"count", "to_json", "to_jsonb", "row_to_json", "json_agg", "jsonb_agg", "json_object_agg",
                           "jsonb_object_agg", "json_build_object", "jsonb_build_object", "json_build_array",
                           "jsonb_build_array"});
}

/// The position after the name here, and after its `.*` if it has one.
size_t EndOfRow(const Tokens& tokens, size_t name) {
  return name + (tokens.Is(name + 1, ".") && tokens.Is(name + 2, "*") ? 3 : 1);
}

/// DuckDB has only the bare name for a whole row, and would prefer a column of that name.
std::string RowAt(const Tokens& tokens, size_t name, const ItemNames& items) {
  const std::string text(tokens.Text(name));
  const bool needs_check = EndOfRow(tokens, name) > name + 1 && items.rows.count(tokens.Name(name)) > 0;
  return needs_check ? "\"row of star\"(" + text + ")" : text;
}

}  // namespace

void WholeRows(Pass& pass, size_t at) {
  if (at != 0) return;
  const Tokens& tokens = pass.tokens;
  const ItemNames items = NamesOfFromItems(tokens);
  for (size_t word = 0; word < tokens.Size(); word++) {
    const size_t end = EndOfRow(tokens, word);
    const bool is_negated = tokens.Is(end + 1, "not");
    if (!tokens.Is(end, "is") || !tokens.Is(end + (is_negated ? 2 : 1), "null") || !tokens.IsName(word)) continue;
    if (tokens.IsAny(word - 1, {".", "::"}) || items.all.count(tokens.Name(word)) == 0) continue;
    pass.edits.Replace(word, end,
                       (is_negated ? " \"complete row\"(" : " \"filled row\"(") + RowAt(tokens, word, items) + ")");
  }
  for (size_t call = 0; call < tokens.Size(); call++) {
    if (!TakesRows(tokens, call) || tokens.Partner(call + 1) == Tokens::kNowhere) continue;
    for (size_t name = call + 2; name < tokens.Partner(call + 1); name++) {
      if (tokens.IsAny(name, {"(", "[", "{"})) name = tokens.Partner(name);
      if (tokens.Is(name, "order")) break;
      const size_t end = EndOfRow(tokens, name);
      const bool is_argument = tokens.IsAny(name - 1, {"(", ",", "distinct"}) && tokens.IsAny(end, {",", ")", "order"});
      if (!is_argument || !tokens.IsName(name)) continue;
      const std::string row = RowAt(tokens, name, items);
      pass.edits.Replace(name, end,
                         items.outer_joined.count(tokens.Name(name)) > 0 ? "\"joined row\"(" + row + ")" : row);
    }
  }
}

Edits RefusingRowsOfNulls(const Tokens& tokens, const std::set<std::string>& joined_rows) {
  Edits edits;
  for (const ItemSpan& item : ItemsWithAmbiguousNulls(tokens)) {
    if (joined_rows.count(tokens.Name(item.name)) == 0) continue;
    const std::string name(tokens.Text(item.name));
    edits.Prepend(item.begin, " (SELECT * FROM ");
    edits.Append(item.end - 1, " WHERE \"require filled row\"(" + name + ")) AS " + name + " ");
  }
  return edits;
}

}  // namespace duckseal::postgres::rules

// Finds the expressions of a statement, by the words that stand before them.

#include <utility>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/clause_state.hpp"
#include "server/dialect/syntax/column_names.hpp"
#include "server/dialect/syntax/query_outline.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {

namespace {

/// The `(a, b)` of `t(a, b)`.
bool OpensColumnNames(const Tokens& tokens, size_t open) {
  if (!tokens.IsName(open - 1) || tokens.Is(open - 1, "in")) return false;
  size_t last = open + 1;
  while (tokens.IsName(last) && tokens.Is(last + 1, ",")) last += 2;
  return tokens.IsName(last) && tokens.Is(last + 1, ")");
}

}  // namespace

std::string Translator::Clauses(size_t end, Place place) {
  const Level level(*this);
  if (end > tokens_.Size()) throw SqlError("42601", "syntax error: a bracket is not closed");
  ClauseState state;
  state.place = place;
  state.end = end;
  state.is_in_from = place == Place::kJoins;
  if (query_ != nullptr && author_ == Author::kAnalyst) {
    state.has_outer_columns = query_->has_outer_columns || place == Place::kExpression || place == Place::kLateral;
    const bool follows_item = query_->is_in_from && tokens_.IsAny(at_ - 2, {",", "join"});
    state.has_neighbours = query_->has_outer_columns && place == Place::kTable && follows_item;
  }
  ClauseState* const outer = std::exchange(query_, &state);
  std::string sql = state.is_in_from ? FromItem() : "";
  while (at_ < end) {
    // Words such as `$name` and `:=` are several tokens.
    if (!sql.empty() && !tokens_.Between(at_ - 1).empty()) sql += ' ';
    sql += Clause(state);
  }
  query_ = outer;
  if (state.withheld_names.empty()) return sql;
  return "SELECT * FROM (" + sql + ") AS " + AliasWithColumns("_pg_lateral", state.withheld_names);
}

std::string Translator::BracketedClauses(Place place) {
  const size_t end = tokens_.Partner(at_);
  Expect("(");
  const std::string inner = Clauses(end, place);
  Expect(")");
  return "(" + inner + ")";
}

std::string Translator::Clause(ClauseState& state) {
  if (Sees(".") && tokens_.IsName(at_ + 1)) return TakeText(2);
  if (Sees("(") && OpensColumnNames(tokens_, at_) && (state.is_in_from || tokens_.Is(tokens_.Partner(at_) + 1, "as"))) {
    std::string names = TakeText();
    while (!Sees(")")) names += tokens_.KindAt(at_) == Tokens::Kind::kWord ? Lower(TakeText()) : TakeText();
    return names + TakeText();
  }
  if (Sees("(")) {
    const bool is_recursive = (state.has_recursive && tokens_.IsAny(at_ - 1, {"as", "materialized"})) ||
                              (state.place == Place::kRecursive && IsBranch(tokens_, at_ + 1));
    return BracketedClauses(is_recursive ? Place::kRecursive : Place::kTable);
  }
  if (SkipRowLocks()) return " ";
  state.has_recursive = state.has_recursive || Sees("recursive");
  if (SeesAny({"pivot", "pivot_wider", "unpivot", "pivot_longer"})) {
    if (state.is_in_from) return TakeText();
    state.is_in_pivot = true;
  }
  if (state.is_in_pivot && !SeesAny({"order", "limit", "union", "intersect", "except"})) return TakeText();
  state.is_in_pivot = false;
  if (std::string sql = QueryClause(state); !sql.empty()) return sql + " ";
  if (std::string sql = ChangeClause(state); !sql.empty()) return sql + " ";
  return TakeText();
}

std::string Translator::QueryClause(ClauseState& state) {
  if (state.is_in_from && SeesAny({",", "join"})) {
    const std::string word = TakeText();
    return word + " " + FromItem();
  }
  if (state.is_in_from && Sees("on") && !Sees("conflict", 1) && Take("on")) return "ON " + Expression().sql;
  if (SeesAny({"select", "where", "group", "having", "window", "qualify", "order", "limit", "offset", "fetch", "union",
               "intersect", "except", "returning", "when", "do"})) {
    state.is_in_from = false;
  }
  if (SeesAny({"union", "intersect", "except", "order"}) && state.is_branch) state.join_columns = {};
  if (SeesAny({"union", "intersect", "except"})) {
    state.has_earlier_branch = true;
    state.windows.clear();
  }
  if (Take("select")) return "SELECT " + SelectList(state);
  if (Sees("from") || (state.awaits_using && Sees("using") && !Sees("sample", 1))) {
    state.awaits_using = state.awaits_using && Sees("from");
    state.is_in_from = true;
    const std::string word = TakeText();
    return word + " " + FromItem();
  }
  if (SeesAny({"where", "having", "qualify", "limit", "offset"}) && !Sees("all", 1)) {
    state.is_in_where = Sees("where");
    std::string sql = TakeText();
    sql += " " + Expression().sql;
    state.is_in_where = false;
    return sql;
  }
  if (TakeAll({"group", "by"})) return "GROUP BY " + GroupBy(state);
  if (TakeAll({"order", "by"})) return OrderClause(state);
  if (Sees("values") && Sees("(", 1) && Take("values")) return Values(state);
  if (Sees("fetch") && Sees("(", 2)) {
    const std::string words = TakeText(2);
    return words + " (" + Operand().sql + ")";
  }
  std::string windows;
  while (Sees(windows.empty() ? "window" : ",") && Sees("as", 2)) {
    const std::string name = tokens_.Name(at_ + 1);
    windows += TakeText(3) + " ";
    const std::string window = Window();
    state.windows[name] = window;
    windows += window;
  }
  return windows;
}

std::string Translator::ChangeClause(ClauseState& state) {
  state.has_insert = state.has_insert || Sees("insert");
  state.has_update = state.has_update || Sees("update");
  state.awaits_using = state.awaits_using || SeesAny({"delete", "merge"});
  if (Take("returning")) return "RETURNING " + SelectList(state);
  if (state.has_update && Take("set")) return "SET " + Assignments();
  const bool is_definition = tokens_.IsAny(0, {"create", "alter"});
  const bool is_macro =
      is_definition && (tokens_.IsAny(2, {"macro", "function"}) || tokens_.IsAny(4, {"macro", "function"}));
  size_t words = 0;
  if (at_ == 0 && Sees("set") && Sees("variable", 1)) words = 4;
  if (Sees("and") && tokens_.IsAny(at_ - 1, {"matched", "source", "target"})) words = 1;
  if (is_macro && Sees("as") && tokens_.Is(at_ - 1, ")") && !Sees("table", 1)) words = 1;
  if (tokens_.Is(0, "alter") && Sees("using")) words = 1;
  if (words > 0) {
    const std::string sql = TakeText(words);
    return sql + " " + Expression().sql;
  }
  if (is_definition && Sees("default") && StartsExpression(at_ + 1) && !tokens_.IsAny(at_ - 1, {"drop", "by"})) {
    at_++;
    return "DEFAULT " + Expression(Precedence::kComparison).sql;
  }
  const bool is_generated = Sees("as") && Sees("(", 1) && !OpensQuery(at_ + 1) && tokens_.Is(at_ - 1, "always");
  if (is_definition && ((Sees("check") && Sees("(", 1)) || is_generated)) {
    const std::string word = TakeText();
    return word + " (" + Bracketed().sql + ")";
  }
  const bool is_first = at_ == 0 || tokens_.Is(0, "explain");
  if (is_first && SeesAny({"call", "execute"}) && Sees("(", 2)) {
    const std::string word = TakeText();
    return word + " " + ReadCall().AsWritten().sql;
  }
  return "";
}

/// No other session can change a row that this one sees.
bool Translator::SkipRowLocks() {
  if (TakeAll({"for", "read", "only"})) return true;
  if (!TakeAll({"for", "update"}) && !TakeAll({"for", "no", "key", "update"}) && !TakeAll({"for", "share"}) &&
      !TakeAll({"for", "key", "share"})) {
    return false;
  }
  for (bool has_table = Take("of"); has_table; has_table = Take(",")) TakeName();
  if (!Take("nowait")) TakeAll({"skip", "locked"});
  return true;
}

std::string Translator::GroupBy(const ClauseState& state) {
  if (Sees("distinct")) throw SqlError("0A000", "GROUP BY DISTINCT is not supported. List each of GROUPING SETS once");
  if (Sees("all") && !StartsExpression(at_ + 1)) return TakeText();
  Take("all");
  const Level level(*this);
  std::vector<std::string> items;
  do {
    if (TakeAll({"grouping", "sets", "("})) {
      items.push_back("GROUPING SETS (" + GroupBy(state) + ")");
      Expect(")");
    } else {
      items.push_back(OutputReference(Expression(), state, true).sql);
    }
  } while (Take(",") && StartsExpression(at_));
  return Join(items, ", ");
}

std::string Translator::Assignments() {
  if (Sees("*")) return TakeText();
  std::vector<std::string> assignments;
  do {
    std::string target = Sees("(") ? TakeBracketed() : TakeText();
    while (Sees(".")) target += TakeText(2);
    Expect("=");
    assignments.push_back(target + " = " + Expression().sql);
  } while (Take(",") && StartsExpression(at_));
  return Join(assignments, ", ");
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

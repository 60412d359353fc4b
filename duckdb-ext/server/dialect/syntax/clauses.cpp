// Finds the expressions of a statement, by the words that stand before them.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {

/// Of one pair of brackets, or of the whole statement.
struct Translator::ClauseState {
  bool is_in_from = false;
  /// DuckDB names the columns of a PIVOT after its expressions, so those stay as they are.
  bool is_in_pivot = false;
  bool has_update = false;
  /// DELETE and MERGE list tables after USING.
  bool awaits_using = false;
};

std::string Translator::Clauses(size_t end, bool is_in_from) {
  const Level level(*this);
  if (end > tokens_.Size()) throw SqlError("42601", "syntax error: a bracket is not closed");
  ClauseState state;
  state.is_in_from = is_in_from;
  std::string sql = is_in_from ? FromItem() : "";
  while (at_ < end) {
    // Words such as `$name` and `:=` are several tokens.
    if (!sql.empty() && !tokens_.Between(at_ - 1).empty()) sql += ' ';
    sql += Clause(state);
  }
  return sql;
}

std::string Translator::Clause(ClauseState& state) {
  if (Sees(".") && tokens_.IsName(at_ + 1)) return TakeText(2);
  if (Sees("(")) {
    const size_t end = tokens_.Partner(at_++);
    const std::string inner = Clauses(end);
    Expect(")");
    return "(" + inner + ")";
  }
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
  if (Take("select")) return "SELECT " + SelectList();
  if (Sees("from") || (state.awaits_using && Sees("using") && !Sees("sample", 1))) {
    state.awaits_using = state.awaits_using && Sees("from");
    state.is_in_from = true;
    const std::string word = TakeText();
    return word + " " + FromItem();
  }
  if (SeesAny({"where", "having", "qualify", "limit", "offset"}) && !Sees("all", 1)) {
    const std::string word = TakeText();
    return word + " " + Expression().sql;
  }
  if (TakeAll({"group", "by"})) return "GROUP BY " + GroupBy();
  if (TakeAll({"order", "by"})) return OrderBy(ReadSortKeys());
  if (Sees("values") && Sees("(", 1) && Take("values")) return "VALUES " + Values();
  if (Sees("fetch") && Sees("(", 2)) {
    const std::string words = TakeText(2);
    return words + " (" + Operand().sql + ")";
  }
  std::string windows;
  while (Sees(windows.empty() ? "window" : ",") && Sees("as", 2)) {
    windows += TakeText(3) + " ";
    windows += Window();
  }
  return windows;
}

std::string Translator::ChangeClause(ClauseState& state) {
  state.has_update = state.has_update || Sees("update");
  state.awaits_using = state.awaits_using || SeesAny({"delete", "merge"});
  if (Take("returning")) return "RETURNING " + SelectList();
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

std::string Translator::SelectList() {
  std::string sql;
  if (TakeAll({"distinct", "on", "("})) {
    sql = "DISTINCT ON (" + SqlOf(Expressions()) + ") ";
    Expect(")");
  } else if (SeesAny({"distinct", "all"})) {
    sql = TakeText() + " ";
  }
  if (!StartsExpression(at_) && tokens_.Is(at_ - 3, "exists")) return "NULL";
  while (StartsExpression(at_)) {
    sql += SelectItem();
    if (!Take(",")) break;
    sql += ", ";
  }
  return sql;
}

std::string Translator::SelectItem() {
  const auto take_label = [&] {
    std::string label = tokens_.IsName(at_) ? tokens_.Name(at_) : tokens_.String(at_);
    if (label.empty()) Fail();
    at_++;
    return label;
  };
  std::string name;
  if (Sees(":", 1) &&
      (tokens_.IsName(at_) || tokens_.KindAt(at_) == Tokens::Kind::kString)) {  // DuckDB's `name: value`.
    name = take_label();
    Expect(":");
  }
  const Term value = Expression();
  if (Take("as") || (tokens_.IsName(at_) && StartsExpression(at_))) name = take_label();

  const bool keeps_own_name = name.empty() && (value.kind == Term::Kind::kColumn || value.expands);
  if (name.empty()) name = value.name.empty() ? "?column?" : value.name;
  if (!first_column_name_) first_column_name_ = name;
  return keeps_own_name ? value.sql : value.sql + " AS " + SqlName(name);
}

std::string Translator::Values() {
  std::string sql;
  do {
    Expect("(");
    sql += (sql.empty() ? "(" : ", (") + SqlOf(Expressions()) + ")";
    Expect(")");
  } while (Sees(",") && Sees("(", 1) && Take(","));
  return sql;
}

std::string Translator::GroupBy() {
  if (Sees("all") && !StartsExpression(at_ + 1)) return TakeText();
  Take("all");
  const Level level(*this);
  std::vector<std::string> items;
  do {
    if (TakeAll({"grouping", "sets", "("})) {
      items.push_back("GROUPING SETS (" + GroupBy() + ")");
      Expect(")");
    } else {
      items.push_back(Expression().sql);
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

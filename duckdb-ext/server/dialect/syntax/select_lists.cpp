// The columns of a query: their names, their types in a UNION, and what refers to them.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/clause_state.hpp"
#include "server/dialect/syntax/column_names.hpp"
#include "server/dialect/syntax/query_outline.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Term::Kind;
using Items = std::vector<SelectItem>;

bool HasStar(const Items& items) {
  return std::any_of(items.begin(), items.end(), [](const SelectItem& item) { return item.value.expands; });
}

/// An expression in place of a bare name, such as the alias of a function in FROM.
bool StandsForName(const Term& term) { return term.kind == Kind::kColumn && !term.parts.empty(); }

bool IsBareName(const Term& term) {
  return StandsForName(term) || (term.kind == Kind::kColumn && Tokens(term.sql).Size() == 1);
}

bool MayBeOtherThanText(const Term& constant) {
  static const std::set<std::string> kWords = {
      "'t'",   "'f'",    "'true'",  "'false'",    "'yes'",      "'no'",        "'y'",
      "'n'",   "'on'",   "'off'",   "'nan'",      "'infinity'", "'-infinity'", "'now'",
      "'inf'", "'-inf'", "'epoch'", "'allballs'", "'today'",    "'yesterday'", "'tomorrow'"};
  return constant.sql.find_first_of("0123456789{[") != std::string::npos || kWords.count(Lower(constant.sql)) > 0;
}

/// The names that a query has where they may refer to the columns of the select list that ends at `at`.
std::set<std::string> NamesAfterWhere(const Tokens& tokens, size_t at, const ClauseState& state) {
  std::set<std::string> names;
  const auto add = [&](size_t begin, size_t end) {
    for (size_t word = begin; word < end; word++) {
      if (!tokens.Is(word - 1, ".") && !tokens.Is(word + 1, "(")) names.insert(tokens.Name(word));
    }
  };
  const size_t end_of_branch = FindKeyword(tokens, at, {"union", "intersect", "except"});
  add(FindKeyword(tokens, at, {"group", "having", "qualify", "order", "union", "intersect", "except"}), end_of_branch);
  if (!state.has_earlier_branch) add(FindKeyword(tokens, end_of_branch, {"order"}), state.end);
  return names;
}

/// PostgreSQL would pair the other function's rows with the matches, and not with their parts.
void RefuseUnpairedRows(const Items& items) {
  const auto count = [&](std::string_view start) {
    return std::count_if(items.begin(), items.end(),
                         [&](const auto& item) { return StartsWith(item.value.sql, start); });
  };
  if (count("unnest(flatten(" + TypedCallOpening("regexp_matches")) == 0 || count("unnest(") < 2) return;
  throw SqlError("0A000",
                 "unnest(regexp_matches(...)) cannot stand beside another function that gives rows. Move one to FROM");
}

/// PostgreSQL mostly chooses its rows first, and DuckDB calls the function first.
void RefuseRowsAfterDistinct(const Items& items, const Terms& keys) {
  const auto gives_rows = [](const SelectItem& item) { return item.gives_rows; };
  if (keys.empty() || std::none_of(items.begin(), items.end(), gives_rows)) return;
  throw SqlError("0A000", "DISTINCT ON cannot stand beside a function that gives rows. Put one of them in a subquery");
}

[[noreturn]] void RefuseCaseOnly(const std::string& name) {
  throw SqlError("0A000", Quoted(name) + " differs from another column only in case, which the server cannot tell " +
                              "apart here. Give it another name");
}

}  // namespace

std::string Translator::SelectList(ClauseState& state) {
  state.is_branch = IsBranch(tokens_, at_ - 1);
  state.is_distinct = Sees("distinct");
  state.items.clear();
  if (state.place == Place::kExpression && !state.has_earlier_branch) first_column_name_.reset();  // That of a WITH.
  state.join_columns = JoinColumnsOf(tokens_, at_, author_);
  if (state.has_outer_columns) state.item_names = NamesOfOwnItems(tokens_, at_);
  state.plain_names = NamesThatStayPlain(tokens_, at_);
  Terms distinct_on;
  if (TakeAll({"distinct", "on", "("})) {
    distinct_on = Expressions();
    Expect(")");
  } else if (!Take("distinct")) {
    Take("all");
  }
  if (!StartsExpression(at_) && tokens_.Is(at_ - 3, "exists")) return "NULL";
  state.is_in_plain_select_list = !IsGrouped(tokens_, at_);
  while (StartsExpression(at_)) {
    state.items.push_back(ReadSelectItem(state));
    if (!Take(",")) break;
  }
  state.is_in_plain_select_list = false;
  RefuseUnpairedRows(state.items);
  RefuseRowsAfterDistinct(state.items, distinct_on);
  for (Term& key : distinct_on) key = OutputReference(key, state);
  const std::string distinct = distinct_on.empty() ? "DISTINCT " : "DISTINCT ON (" + SqlOf(distinct_on) + ") ";
  return (state.is_distinct ? distinct : "") + NamedItems(state, distinct_on.empty());
}

SelectItem Translator::ReadSelectItem(const ClauseState& state) {
  SelectItem item;
  const auto take_label = [&] {
    item.name = tokens_.IsName(at_) ? tokens_.Name(at_) : tokens_.String(at_);
    item.has_label = true;
    if (item.name.empty()) Fail();
    at_++;
  };
  // DuckDB's `name: value`.
  if (Sees(":", 1) && (tokens_.IsName(at_) || tokens_.KindAt(at_) == Tokens::Kind::kString)) {
    take_label();
    Expect(":");
  }
  const size_t row_calls_before = row_calls_read_;
  item.value = Expression();
  item.gives_rows = row_calls_read_ > row_calls_before;
  if (item.value.sql == "*") item.value.sql = AllColumns(state);
  if (Take("as") || (tokens_.IsName(at_) && StartsExpression(at_))) take_label();
  if (!item.has_label) item.name = item.value.name.empty() ? "?column?" : item.value.name;
  if (!first_column_name_ || first_column_name_->empty()) {
    // What a star stands for is often listed in the subquery that follows.
    first_column_name_ = item.value.kind == Kind::kStar ? "" : item.name;
  }
  if (state.place == Place::kStatement && !tokens_.IsAny(0, {"create", "insert"})) item.value = AsRecord(item.value);
  item.value = InBranch(std::move(item.value), state);
  return item;
}

std::string Translator::AllColumns(const ClauseState& state) const {
  const JoinColumns& columns = state.join_columns;
  if (!columns.is_plain && (author_ == Author::kOwner || state.place == Place::kExpression)) return "*";
  if (!columns.star.empty()) return columns.star;
  throw SqlError(
      "0A000",
      "SELECT * is not supported with NATURAL JOIN, or with USING after a comma or in an inner bracket. Name the "
      "columns, or write one chain of JOIN ... USING (...)");
}

Term Translator::InBranch(Term value, const ClauseState& state) const {
  if (!state.is_branch || value.expands) return value;
  // DuckDB would round the numbers of each round to the places of the first.
  if (state.place == Place::kRecursive) return Typed("_unsized", {value});
  const bool is_parameter = value.kind == Kind::kOther && value.sql[0] == '$';
  if (!is_parameter && (value.kind != Kind::kString || !MayBeOtherThanText(value))) return value;
  return Typed("_untyped", {value, Term(SqlString(kUntypedMark + std::to_string(at_)))});
}

/// DuckDB looks for a name among a query's own columns before it looks in the queries around it, and PostgreSQL only in
/// GROUP BY and ORDER BY. So a subquery that can refer to others names only those that it may use there.
std::string Translator::NamedItems(ClauseState& state, bool may_withhold) const {
  std::vector<std::string> names;
  for (const SelectItem& item : state.items) names.push_back(item.name);
  const bool is_table = state.place != Place::kStatement && state.place != Place::kExpression;
  if (is_table) {
    RequireDistinctInAnyCase(state.items);
    names = WithDuplicatesMarked(std::move(names));
  }
  const bool can_name_later = !HasStar(state.items) && state.place != Place::kRecursive;
  const bool withholds = may_withhold && state.has_outer_columns && !(state.is_branch && unites_by_name_) &&
                         (state.place == Place::kExpression || can_name_later);
  const std::set<std::string> used = withholds ? NamesAfterWhere(tokens_, at_, state) : std::set<std::string>();
  if (withholds && is_table && !state.has_earlier_branch) state.withheld_names = names;

  std::vector<std::string> sql;
  for (size_t i = 0; i < names.size(); i++) {
    const SelectItem& item = state.items[i];
    const bool is_column = item.value.kind == Kind::kColumn && !StandsForName(item.value) && names[i] == item.name;
    const bool keeps_own_name = !item.has_label && (is_column || item.value.expands);
    const bool is_named = !keeps_own_name && (!withholds || used.count(item.name) > 0);
    sql.push_back(is_named ? item.value.sql + " AS " + SqlName(names[i]) : item.value.sql);
  }
  return Join(sql, ", ");
}

void Translator::RequireDistinctInAnyCase(const Items& items) const {
  const bool has_star = HasStar(items);
  std::map<std::string, std::string> spellings;
  for (const SelectItem& item : items) {
    if (item.value.expands) continue;
    const bool collides = spellings.emplace(Lower(item.name), item.name).first->second != item.name;
    if (collides || (has_star && item.has_label && HasOtherSpelling(item.name))) RefuseCaseOnly(item.name);
  }
}

bool Translator::HasOtherSpelling(const std::string& name) const {
  const auto found = column_spellings_.find(Lower(name));
  return found != column_spellings_.end() && found->second.size() > found->second.count(name);
}

/// DuckDB ignores the case of names, so it would take `month` for the column `AS "Month"`, or the other way round.
Term Translator::OutputReference(const Term& key, const ClauseState& state, bool is_group) const {
  if (!IsBareName(key) || (is_group && key.is_of_using)) return key;
  // A row of nulls is grouped as a null is.
  if (is_group && StandsForName(key) && !key.whole_row.empty()) return OutputReference(key.parts[0], state, true);
  const Items& items = state.items;
  const auto exact = std::find_if(items.begin(), items.end(), [&](const auto& item) { return item.name == key.name; });
  const bool has_rival = std::any_of(items.begin(), items.end(), [&](const SelectItem& item) {
    return item.name.size() == key.name.size() && item.name != key.name && Lower(item.name) == Lower(key.name);
  });
  if (exact == items.end() || (exact->value.kind == Kind::kColumn && !exact->has_label && !StandsForName(key))) {
    // In an expression, the columns of FROM come first.
    return has_rival && !is_group && !state.is_branch ? Term("coalesce(" + key.sql + ")") : key;
  }
  if (!has_rival && !StandsForName(key) && !(is_group && HasOtherSpelling(key.name))) return key;
  if (state.is_branch && !is_group) return SqlName(key.name);
  if (HasStar({items.begin(), exact})) return exact->value;
  return std::to_string(exact - items.begin() + 1);
}

std::string Translator::OrderClause(const ClauseState& state) {
  SortKeys keys = ReadSortKeys();
  for (SortKey& key : keys) key.value = OutputReference(key.value, state);
  const size_t ties = FindKeyword(tokens_, at_, {"ties", "order"});
  if (!tokens_.Is(ties, "ties") || !tokens_.Is(ties - 1, "with")) return OrderBy(keys);

  if (state.is_distinct || state.is_branch || state.items.empty() ||
      !(Take("fetch") && (Take("first") || Take("next")))) {
    throw SqlError("0A000", "WITH TIES is not supported with OFFSET, DISTINCT or UNION. Compare rank() in a subquery");
  }
  const Term count = SeesAny({"row", "rows"}) ? Term("1") : Operand();
  if (at_ + 2 != ties) Fail();
  at_ = ties + 1;
  // A window knows neither the numbers of the query's columns nor their names.
  SortKeys values = keys;
  for (SortKey& key : values) {
    const uint64_t number = ParseUnsigned(key.value.sql).value_or(0);
    if (number > 0 && HasStar(state.items)) throw SqlError("0A000", "WITH TIES after * needs names in ORDER BY");
    const bool is_name = IsBareName(key.value);
    for (size_t i = 0; i < state.items.size(); i++) {
      if (number != i + 1 && !(is_name && state.items[i].name == key.value.name)) continue;
      key.value = state.items[i].value;
      break;
    }
  }
  return Bounded("QUALIFY rank() OVER (" + OrderBy(values) + ") <= " + Typed("::int8", {count}).sql + OrderBy(keys))
      .sql;
}

std::string Translator::Values(ClauseState& state) {
  state.is_branch = IsBranch(tokens_, at_ - 1);
  std::vector<std::string> names;
  std::string sql = "VALUES ";
  do {
    Expect("(");
    Terms row = Expressions();
    Expect(")");
    for (Term& value : row) {
      if (state.place == Place::kRecursive) value = InBranch(std::move(value), state);
    }
    sql += (names.empty() ? "(" : ", (") + SqlOf(row) + ")";
    while (names.size() < row.size()) names.push_back("column" + std::to_string(names.size() + 1));
  } while (Sees(",") && Sees("(", 1) && Take(","));
  if (state.has_insert || state.is_in_from) return sql;
  return "SELECT * FROM (" + sql + ") AS " + AliasWithColumns("*VALUES*", names);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

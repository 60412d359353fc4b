// IS, BETWEEN, IN, LIKE, ANY and the comparison of rows.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/column_names.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Term::Kind;

/// A longer list is left to DuckDB, which finds the same answer, but may compare decimals more slowly.
constexpr size_t kLongestTypedList = 100;

Term Negated(const Term& term) { return MadeOf("(NOT " + term.sql + ")", {term}); }

Term Connect(const Terms& terms, const std::string& word) {
  std::string sql;
  for (const Term& term : terms) sql += (sql.empty() ? "" : " " + word + " ") + term.sql;
  return MadeOf("(" + sql + ")", terms);
}

/// `ROW(t.*)` has fields that only DuckDB can count.
bool HasKnownFields(const Term& term) { return term.kind == Kind::kRow && !term.expands && !term.parts.empty(); }

bool IsComparison(const std::string& symbol) {
  return symbol == "=" || symbol == "<>" || symbol == "<" || symbol == "<=" || symbol == ">" || symbol == ">=";
}

bool AreRows(const Term& left, const Term& right) {
  if (!HasKnownFields(left) || !HasKnownFields(right)) return false;
  if (left.parts.size() != right.parts.size()) throw SqlError("42601", "unequal number of entries in row expressions");
  return true;
}

Term Sought(const Term& value) {
  const bool is_constant = value.kind == Kind::kString || value.kind == Kind::kNumber || value.kind == Kind::kNull;
  return is_constant || value.kind == Kind::kRow || value.kind == Kind::kStar ? value : Typed("_sought", {value});
}

/// Both sides need their types chosen, as functions/query_parts.cpp says.
Term AmongRows(const Term& value, const std::string& test, const Term& query) {
  Terms fields = value.parts;
  for (Term& field : fields) field = Sought(field);
  const std::string left = HasKnownFields(value) ? "ROW(" + SqlOf(fields) + ")" : Sought(value).sql;
  const Term columns = Typed("_searched", {Term("COLUMNS(*)")});
  return MadeOf("(" + left + " " + test + " (SELECT " + columns.sql + " FROM " + query.sql + "))", {value});
}

Term NullTest(const Term& value, bool is_negated) {
  const bool may_be_table = value.kind == Kind::kColumn && value.sql.find('.') == std::string::npos;
  if (may_be_table) return Typed(is_negated ? "is not null" : "is null", {value});
  const std::string test = is_negated ? " IS NOT NULL)" : " IS NULL)";
  if (!HasKnownFields(value)) return MadeOf("(" + value.sql + test, {value});
  Terms tests;
  for (const Term& field : value.parts) tests.emplace_back("(" + field.sql + test);
  return Connect(tests, "AND");
}

Term Distinct(const Term& left, const Term& right) {
  if (!AreRows(left, right)) return Typed("is distinct from", {left, right});
  Terms tests;
  for (size_t i = 0; i < left.parts.size(); i++)
    tests.push_back(Typed("is distinct from", {left.parts[i], right.parts[i]}));
  return Connect(tests, "OR");
}

/// For `> ALL (SELECT ...)` and its kin: at most two of its values, with the largest or smallest, and a null if any.
/// DuckDB's own plan for them takes the sort key of an own type for its value.
Term Deciding(const Term& query, bool is_largest) {
  return "ARRAY(SELECT DISTINCT _pg_value FROM " + query.sql + " AS _pg_values(_pg_value) ORDER BY 1" +
         (is_largest ? " DESC" : "") + " NULLS FIRST LIMIT 2)";
}

}  // namespace

Term Translator::IsTest(const Term& value) {
  if (Take("isnull")) return NullTest(value, false);
  if (Take("notnull") || TakeAll({"not", "null"})) return NullTest(value, true);
  Expect("is");
  const bool is_negated = Take("not");
  if (Take("null")) return NullTest(value, is_negated);
  if (TakeAll({"distinct", "from"})) {
    const Term other = Expression(Precedence::kComparison);
    // As one comparison, since DuckDB can join on that.
    if (is_negated && !AreRows(value, other)) return Typed("is not distinct from", {value, other});
    return is_negated ? Negated(Distinct(value, other)) : Distinct(value, other);
  }
  if (Take("normalized")) {
    const Term test = Typed("is normalized", {value});
    return is_negated ? Negated(test) : Term(test).Named("is_normalized");
  }
  if (!SeesAny({"true", "false", "unknown"})) Fail();
  return MadeOf("(" + value.sql + (is_negated ? " IS NOT " : " IS ") + TakeText() + ")", {value});
}

Term Translator::Predicate(const Term& value) {
  if (value.kind == Kind::kStar) {  // DuckDB's `* LIKE 'a%'` chooses columns.
    std::string sql = value.sql + (Take("not") ? " NOT " : " ");
    sql += TakeText(Sees("similar") ? 2 : 1);
    return MadeOf(sql + " " + Expression(Precedence::kOtherOperator).sql, {value});
  }
  if (Take("overlaps")) {
    const Term other = Operand();
    if (!AreRows(value, other) || value.parts.size() != 2) Fail();
    return Typed("overlaps", {value.parts[0], value.parts[1], other.parts[0], other.parts[1]}).Named("overlaps");
  }
  const bool has_quantifier = SeesAny({"any", "some", "all"}, Sees("not") ? 2 : 1);
  if (has_quantifier && SeesAny({"like", "ilike"}, Sees("not") ? 1 : 0)) {
    const std::string negation = Take("not") ? "!" : "";
    return Quantified(value, negation + (Lower(TakeText()) == "like" ? "~~" : "~~*"));
  }
  const bool is_negated = Take("not");
  if (!SeesAny({"between", "in"})) return PatternMatch(value, is_negated);
  const Term test = Lower(TakeText()) == "between" ? Between(value) : In(value);
  return is_negated ? Negated(test) : test;
}

Term Translator::Between(const Term& value) {
  const bool is_symmetric = Take("symmetric");
  Take("asymmetric");
  const Term low = Expression(Precedence::kOtherOperator);
  Expect("and");
  const Term high = Expression(Precedence::kOtherOperator);
  const auto between = [&](const Term& from, const Term& to) {
    return Connect({Comparison(">=", value, from), Comparison("<=", value, to)}, "AND");
  };
  const bool is_year = !value.year_of.empty() && low.kind == Kind::kNumber && high.kind == Kind::kNumber;
  if (value.kind == Kind::kRow || is_year) {
    return is_symmetric ? Connect({between(low, high), between(high, low)}, "OR") : between(low, high);
  }
  return Typed(is_symmetric ? "between symmetric" : "between", {value, low, high});
}

Term Translator::In(const Term& value) {
  if (OpensQuery(at_)) return AmongRows(value, "IN", Subquery());
  if (!Take("(")) {  // DuckDB's `x IN list`.
    const Term list = Expression(Precedence::kOtherOperator);
    return MadeOf("(" + value.sql + " IN " + list.AsList() + ")", {value, list});
  }
  Terms choices = Expressions();
  Expect(")");
  if (value.kind == Kind::kRow) {
    Term test("(");
    for (const Term& choice : choices) {
      test.sql += (test.sql.size() > 1 ? " OR " : "") + Comparison("=", value, choice).sql;
      test = Bounded(std::move(test));
    }
    return MadeOf(test.sql + ")", {value});
  }
  if (choices.size() > kLongestTypedList) return MadeOf("(" + value.sql + " IN (" + SqlOf(choices) + "))", {value});
  choices.insert(choices.begin(), value);
  return Typed("in", choices);
}

Term Translator::PatternMatch(const Term& value, bool is_negated) {
  const auto as_asked = [&](const Term& test) { return is_negated ? Negated(test) : test; };
  if (Take("glob")) {
    return as_asked(MadeOf("(" + value.sql + " GLOB " + Expression(Precedence::kOtherOperator).sql + ")", {value}));
  }
  const std::string name = Take("like") ? "~~" : Take("ilike") ? "~~*" : TakeAll({"similar", "to"}) ? "similar to" : "";
  if (name.empty()) Fail();
  Terms arguments = {value, Expression(Precedence::kOtherOperator)};
  if (Take("escape")) arguments.push_back(Expression(Precedence::kOtherOperator));
  if (is_negated && name == "~~" && arguments.size() == 2) return Typed("!~~", arguments);
  return as_asked(Typed(name, arguments));
}

Term Translator::Quantified(const Term& value, const std::string& symbol) {
  const std::string quantifier = Lower(TakeText()) == "all" ? "all" : "any";
  const bool is_order = symbol == "<" || symbol == "<=" || symbol == ">" || symbol == ">=";
  if (OpensQuery(at_) && is_order && value.kind != Kind::kRow) {
    const Term extremes = Deciding(Subquery(), (symbol[0] == '>') == (quantifier == "all"));
    return Typed(symbol + " " + quantifier, {value, extremes});
  }
  if (OpensQuery(at_)) {
    const Term query = Subquery();
    // DuckDB has no other operators here, and sorts the nulls of a row.
    if (symbol == "=" || symbol == "<>") return AmongRows(value, symbol + " " + quantifier, query);
    const std::string decisive = quantifier == "any" ? "true" : "false";
    return "(SELECT CASE WHEN bool_or(_pg_test = " + decisive + ") THEN " + decisive +
           " WHEN count(_pg_test) = count(*) THEN NOT " + decisive + " END FROM " + TestsOfRows(symbol, value, query) +
           ")";
  }
  const Term array = Operand();
  return Typed(quantifier + " of array", {value, MadeOf(array.AsList(), {array}), Term(SqlString(symbol))});
}

std::string Translator::TestsOfRows(const std::string& symbol, const Term& value, const Term& query) const {
  std::vector<std::string> names(HasKnownFields(value) ? value.parts.size() : 1);
  for (size_t i = 0; i < names.size(); i++) names[i] = "_pg_column_" + std::to_string(i);
  Term other(names[0], HasKnownFields(value) ? Kind::kRow : Kind::kColumn);
  other.parts = {names.begin(), names.end()};
  const Term test = IsComparison(symbol) ? Comparison(symbol, value, other) : Operator(symbol, {value, other});
  return "(SELECT " + test.sql + " AS _pg_test FROM " + query.sql + " AS " + AliasWithColumns("_pg_rows", names) + ")";
}

Term Translator::Comparison(const std::string& symbol, const Term& left, const Term& right) const {
  if (HasKnownFields(left) && right.kind == Kind::kSubquery) return TestsOfRows(symbol, left, right);
  if (!left.year_of.empty() && right.kind == Kind::kNumber) {
    return Typed("_year compared", {left, Term(SqlString(symbol)), right, Term(left.year_of)});
  }
  if (!AreRows(left, right)) return Typed(symbol, {left, right});
  const auto compare = [&](const std::string& how, size_t i) { return Typed(how, {left.parts[i], right.parts[i]}); };
  if (symbol == "=" || symbol == "<>") {
    Terms tests;
    for (size_t i = 0; i < left.parts.size(); i++) tests.push_back(compare(symbol, i));
    return Connect(tests, symbol == "=" ? "AND" : "OR");
  }
  // The first pair that is unequal, or has a null, decides.
  const size_t last = left.parts.size() - 1;
  if (last == 0) return compare(symbol, 0);
  std::string sql = "CASE";
  for (size_t i = 0; i < last; i++)
    sql += " WHEN " + compare("=", i).sql + " IS NOT TRUE THEN " + compare(symbol, i).sql;
  return Bounded(sql + " ELSE " + compare(symbol, last).sql + " END");
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

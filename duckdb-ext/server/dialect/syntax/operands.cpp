// What operators work on: brackets, CASE, lists and structs, and the casts and subscripts after them.

#include <cstring>
#include <utility>

#include "core/base/text.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Term::Kind;

Term RowOf(const std::string& word, Terms fields) {
  Term row = MadeOf(word + "(" + SqlOf(fields) + ")", fields).Named("row");
  row.kind = Kind::kRow;
  row.parts = std::move(fields);
  return row;
}

/// DuckDB would take these words for a column or an alias, if there were one of that name.
const std::map<std::string, std::string>& ClockFunctions() {
  static const std::map<std::string, std::string> kFunctions = {{"current_date", "today"},
                                                                {"current_time", "get_current_time"},
                                                                {"current_timestamp", "now"},
                                                                {"localtime", "current_localtime"},
                                                                {"localtimestamp", "current_localtimestamp"}};
  return kFunctions;
}

bool MayLackType(const Term& term) {
  return term.kind == Kind::kString || term.kind == Kind::kNull || term.sql.empty() || StartsWith(term.sql, "$");
}

Term WithNameOf(Term term, const Term& other) { return std::move(term).Named(other.name, other.has_weak_name); }

/// Whether the ARRAY whose bracket opens here is the argument of a function that takes several dimensions.
bool MayHaveDimensions(const Tokens& tokens, size_t open) {
  return tokens.Is(open - 2, "(") && tokens.IsAny(tokens.Partner(open) + 1, {",", ")"}) &&
         tokens.IsAny(open - 3, {"unnest", "generate_subscripts", "to_json", "to_jsonb", "array_to_json"});
}

}  // namespace

Term Translator::Operand() { return Suffixed(Primary()); }

Term Translator::Primary() {
  const Tokens::Kind kind = tokens_.KindAt(at_);
  if (kind == Tokens::Kind::kNumber) return Number(false);
  if (kind == Tokens::Kind::kString) return String();
  if (kind == Tokens::Kind::kParameter || Sees("?"))
    return TakeText(tokens_.KindAt(at_ + 1) == Tokens::Kind::kNumber ? 2 : 1);
  if (SeesAny({"$", "#"})) return TakeText(2);
  if (Sees("(")) return Bracketed();
  if (Sees("[")) return List();
  if (Sees("{")) return Struct(false);
  if (Sees("*") && !Sees("columns", 1)) return Star(TakeText());
  if (!StartsExpression(at_)) Fail();
  if (Take("null")) return {"NULL", Kind::kNull};
  if (SeesAny({"true", "false", "default"})) return TakeText();
  if (Take("case")) return Case();
  if (Sees("map") && Sees("{", 1) && Take("map")) return Struct(true);
  if (Sees("exists") && OpensQuery(at_ + 1) && Take("exists")) return Term("EXISTS " + Subquery().sql).Named("exists");
  if (Take("array")) {
    const bool is_unchecked = Sees("[") && MayHaveDimensions(tokens_, at_);
    Term list = Sees("[") ? List() : Term("ARRAY" + Subquery().sql);
    return (is_unchecked ? std::move(list) : Typed("array constructor", {list})).Named("array");
  }
  if (TakeAll({"row", "("})) {
    Terms fields = Sees(")") ? Terms() : Expressions();
    Expect(")");
    return RowOf("ROW", std::move(fields));
  }
  if (Sees("lambda") && tokens_.IsName(at_ + 1) && SeesAny({":", ","}, 2) && Take("lambda")) {
    std::string parameters = TakeText();
    while (Sees(",")) parameters += TakeText(2);
    Expect(":");
    const Term body = Expression();
    return MadeOf("lambda " + parameters + ": " + body.AsList(), {body});
  }
  if (const auto clock = ClockFunctions().find(tokens_.Name(at_));
      clock != ClockFunctions().end() && Sees(clock->first) && !SeesAny({"(", "."}, 1)) {
    at_++;
    return Term("system.main." + clock->second + "()").Named(clock->first);
  }
  if (std::optional<Term> constant = TypedConstant()) return std::move(*constant);
  if (std::optional<Term> call = JsonConstructor()) return std::move(*call);
  if (std::optional<Term> call = SpecialCall()) return std::move(*call);
  return Column();
}

Term Translator::Suffixed(Term value) {
  for (Level level(*this, 0);; level.Deepen()) {
    if (Take("::")) {
      const TypeName type = ReadTypeName(tokens_, at_);
      at_ = type.end;
      value = Cast(value, type);
    } else if (Sees("[")) {
      value = WithNameOf(Subscript(value), value);
    } else if (TakeAll({".", "*"})) {
      value =
          Star(value.kind == Kind::kRows ? "unnest(" + value.AllRows() + ", max_depth := 2)" : "(" + value.sql + ").*");
    } else if (Sees(".") && Sees("(", 2) && Take(".")) {  // DuckDB's `value.method()`.
      const FunctionCall call = ReadCall();
      value = MadeOf("(" + value.AsList() + ")." + call.AsWritten().sql, {value}).Named(call.name);
    } else if (Sees(".") && tokens_.IsName(at_ + 1)) {
      const std::string name = tokens_.Name(at_ + 1);
      value = MadeOf("(" + value.sql + ")" + TakeText(2), {value}).Named(name);
    } else {
      return value;
    }
  }
}

Term Translator::Subscript(const Term& value) {
  Expect("[");
  const Term whole = MadeOf(value.AsList(), {value});
  const auto bound = [&] { return SeesAny({":", "]"}) ? Term() : Expression(); };
  const Term first = bound();
  if (Take("]")) return Typed("subscript", {whole, first});
  Expect(":");
  const Term last = Sees("-") && Sees(":", 1) ? Term(TakeText()) : bound();
  if (Take("]")) {
    const Term end = last.sql.empty() ? Term(std::to_string(INT32_MAX)) : last;
    return Typed("slice", {whole, first.sql.empty() ? Term("1") : first, end});
  }
  Expect(":");  // Only DuckDB has a step.
  const Term step = bound();
  Expect("]");
  return MadeOf("(" + whole.sql + ")[" + first.sql + " : " + last.sql + " : " + step.sql + "]", {value});
}

Term Translator::Bracketed() {
  if (OpensQuery(at_)) return Subquery();
  Expect("(");
  Terms fields = Sees(")") ? Terms() : Expressions();
  const bool ends_in_comma = tokens_.Is(at_ - 1, ",");
  Expect(")");
  if (fields.size() != 1 || ends_in_comma) return RowOf(ends_in_comma ? "ROW" : "", std::move(fields));
  if (fields[0].kind == Kind::kColumn || fields[0].kind == Kind::kStar) fields[0].sql = "(" + fields[0].sql + ")";
  return std::move(fields[0]);
}

Term Translator::Subquery() {
  std::optional<std::string> outer_name = std::exchange(first_column_name_, std::nullopt);
  const size_t columns_before = columns_read_;
  const size_t row_calls_before = row_calls_read_;
  Term query(BracketedClauses(Place::kExpression), Kind::kSubquery);
  columns_read_ = columns_before;
  row_calls_read_ = row_calls_before;
  return std::move(query).Named(std::exchange(first_column_name_, std::move(outer_name)).value_or("column1"));
}

Term Translator::Case() {
  const std::optional<Term> subject = Sees("when") ? std::nullopt : std::optional(Expression());
  Term result("CASE");
  const auto add = [&](const char* word, const Term& part) {
    result.sql.append(word).append(part.sql);
    result.expands = result.expands || part.expands;
    result = Bounded(std::move(result));
  };
  if (!Sees("when")) Fail();
  std::optional<size_t> first_typed;
  while (Take("when")) {
    const size_t branch = result.sql.size();
    add(" WHEN ", subject ? Comparison("=", *subject, Expression()) : Expression());
    Expect("then");
    const Term value = Expression();
    add(" THEN ", value);
    if (!first_typed && !MayLackType(value)) first_typed = branch;
  }
  const Term otherwise = Take("else") ? Expression() : Term();
  if (!otherwise.sql.empty()) add(" ELSE ", otherwise);
  Expect("end");
  result.sql += " END";
  // DuckDB unites the type of ELSE with each THEN in turn, and makes text of two that have none.
  if (first_typed.value_or(0) > std::strlen("CASE") && MayLackType(otherwise)) {
    result.sql.insert(*first_typed, " ELSE CASE").append(" END");
  }
  const bool has_name = !otherwise.name.empty() && !otherwise.has_weak_name;
  return std::move(result).Named(has_name ? otherwise.name : "case", !has_name);
}

Term Translator::List() {
  Expect("[");
  Terms elements = Sees("]") ? Terms() : Expressions();
  std::string sql = "[" + SqlOf(elements);
  if (Take("for")) {
    sql += " FOR " + TakeText();
    while (Sees(",")) sql += TakeText(2);
    Expect("in");
    sql += " IN " + Expression().AsList();
    if (Take("if")) sql += " IF " + Expression().sql;
  }
  Expect("]");
  return MadeOf(sql + "]", elements);
}

Term Translator::Struct(bool is_map) {
  Expect("{");
  Terms fields;
  while (!Take("}")) {
    const std::string key = is_map ? Expression().sql : TakeText();
    Expect(":");
    const Term value = Expression();
    fields.push_back(MadeOf(key + " : " + value.AsList(), {value}));
    if (!Sees("}")) Expect(",");
  }
  return MadeOf((is_map ? "MAP {" : "{") + SqlOf(fields) + "}", fields);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

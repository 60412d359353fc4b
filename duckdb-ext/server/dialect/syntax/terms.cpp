#include "server/dialect/syntax/terms.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"

namespace duckseal::postgres {

Term Term::Named(std::string its_name, bool is_weak) && {
  name = std::move(its_name);
  has_weak_name = is_weak;
  return std::move(*this);
}

std::string SqlOf(const Terms& terms) {
  std::string sql;
  for (const Term& term : terms) sql.append(sql.empty() ? "" : ", ").append(term.sql);
  return sql;
}

Term MadeOf(std::string sql, const Terms& terms) {
  Term term(std::move(sql));
  term.expands = std::any_of(terms.begin(), terms.end(), [](const Term& part) { return part.expands; });
  return term;
}

std::string TypedCallOpening(const std::string& name) {
  return std::string(typed_calls::kCall) + "(" + typed_calls::kHold + "(" + SqlString(name);
}

std::string TypedCallClosing() { return std::string("), ") + typed_calls::kExpansion + "())"; }

Term Typed(const std::string& name, const Terms& arguments) {
  return MadeOf(TypedCallOpening(name) + (arguments.empty() ? "" : ", ") + SqlOf(arguments) + TypedCallClosing(),
                arguments);
}

Term ElementsOf(const Term& array) {
  // DuckDB does not nest one `unnest` in another.
  if (array.kind == Term::Kind::kRows && array.name == "regexp_matches") return "flatten(" + array.AllRows() + ")";
  // PostgreSQL takes all dimensions apart, and DuckDB only the outer one of its lists of lists.
  const bool is_postgresqls = array.kind == Term::Kind::kOther && array.name == "array";
  return is_postgresqls ? Typed("_flattened", {array}) : MadeOf(array.AsList(), {array});
}

bool IsOperator(const std::string& name) {
  return !name.empty() && name.find_first_not_of("+-*/<>=~!@#%^&|`?") == std::string::npos;
}

}  // namespace duckseal::postgres

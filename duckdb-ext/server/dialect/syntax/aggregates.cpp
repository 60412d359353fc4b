// Calls of aggregates and of window functions.

#include "server/dialect/syntax/json_aggregates.hpp"
#include "server/dialect/syntax/translator.hpp"

namespace duckseal::postgres {

std::optional<Term> Translator::Aggregate(FunctionCall& call) const {
  if (std::optional<Term> json = JsonAggregate(call)) return json;
  if (!call.filter) return std::nullopt;
  // DuckDB computes the arguments for the rows that FILTER leaves out too, where they may divide by zero.
  for (Term& argument : call.arguments) {
    if (argument.kind != Term::Kind::kOther) continue;
    argument.sql = "CASE WHEN " + call.filter->sql + " THEN " + argument.sql + " END";
  }
  return call.AsWritten();
}

}  // namespace duckseal::postgres

// DuckDB's `list` gathers the values, with all the clauses of the call, and a typed call makes JSON of the list.

#include "server/dialect/syntax/json_aggregates.hpp"

#include "core/base/sql_error.hpp"

namespace duckseal::postgres {
namespace {

FunctionCall Gathering(FunctionCall call) {
  Term value = call.arguments[0];
  if (call.arguments.size() > 1) value = "{'key': " + value.sql + ", 'value': " + call.arguments[1].sql + "}";
  // PostgreSQL finds the distinct values by sorting them. DuckDB would take 1.0 and 1.00 for two.
  if (call.is_distinct) call.order.push_back({value, ""});
  // Its own DISTINCT keeps the list short, but can be sorted only by what is in the list.
  call.is_distinct = call.is_distinct && call.arguments.size() == 1;
  call.name = call.written_name = "list";
  call.arguments = {std::move(value)};
  return call;
}

}  // namespace

std::optional<Term> JsonAggregate(const FunctionCall& call) {
  if ((call.name == "json_group_array" || call.name == "json_group_object") && !call.arguments.empty()) {
    FunctionCall duckdbs = call;
    duckdbs.arguments.back() = Typed("_for duckdbs json", {call.arguments.back()});
    return duckdbs.AsWritten();
  }
  const bool makes_object = call.name == "json_object_agg" || call.name == "jsonb_object_agg";
  if (!makes_object && call.name != "json_agg" && call.name != "jsonb_agg") return std::nullopt;
  if (call.arguments.size() != (makes_object ? 2U : 1U)) {
    throw SqlError("42883", call.name + (makes_object ? " takes a key and a value" : " takes one argument"));
  }
  Term list = Gathering(call).AsWritten();
  if (call.is_distinct) list = Typed("without repeats", {list});
  return Typed(call.name + " of list", {list}).Named(call.name);
}

}  // namespace duckseal::postgres

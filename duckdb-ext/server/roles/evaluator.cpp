#include "server/roles/evaluator.hpp"

#include <nlohmann/json.hpp>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/api.hpp"
#include "server/roles/names.hpp"
#include "server/roles/pseudonym.hpp"
#include "server/roles/row_order.hpp"
#include "server/roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

constexpr size_t kMostChoicesShown = 20;

/// On `value`, which has the parameter's type, and on the `$text` that it was cast from.
std::string ConditionOf(const Parameter& parameter) {
  const auto constant = [&](const std::string& text) { return SqlString(text) + "::" + parameter.type; };
  std::vector<std::string> conditions = {"value IS NOT NULL"};
  if (parameter.IsExactNumber()) conditions.emplace_back("value::VARCHAR::DOUBLE = TRY_CAST($text AS DOUBLE)");
  // DuckDB takes NaN for the largest number.
  if (parameter.min && (parameter.type == "FLOAT" || parameter.type == "DOUBLE")) {
    conditions.emplace_back("NOT isnan(value)");
  }
  if (parameter.min) conditions.push_back("value >= " + constant(*parameter.min));
  if (parameter.max) conditions.push_back("value <= " + constant(*parameter.max));
  std::vector<std::string> choices;
  choices.reserve(parameter.choices.size());
  for (const std::string& choice : parameter.choices) choices.push_back(constant(choice));
  if (!choices.empty()) conditions.push_back("value IN (" + Join(choices, ", ") + ")");
  return Join(conditions, " AND ");
}

std::string WhatItTakes(const Parameter& parameter) {
  std::string text = "the parameter " + Quoted(parameter.name) + " takes a value of type " + parameter.type;
  if (parameter.min) text += ", at least " + *parameter.min;
  if (parameter.max) text += ", at most " + *parameter.max;
  if (parameter.choices.size() > kMostChoicesShown) return text + ", among those that the data owner has listed";
  return parameter.choices.empty() ? text : text + ", one of: " + Join(parameter.choices, ", ");
}

/// The table as the owner's SQL sees it. A cast to a struct with fewer fields drops the others.
std::string ShownQuery(const GrantedSql& granted, const std::string& table) {
  std::string whole = Datasets::TableQuery(granted.data->catalog, table);
  const auto shown = granted.definition.shown.find(table);
  if (shown == granted.definition.shown.end()) return whole;
  std::vector<std::string> columns;
  columns.reserve(shown->second.size());
  for (const Column& column : shown->second) {
    columns.push_back("CAST(" + SqlName(column.name) + " AS " + column.type + ") AS " + SqlName(column.name));
  }
  return "SELECT " + Join(columns, ", ") + " FROM (" + whole + ")";
}

}  // namespace

Evaluator::Evaluator(const GrantedSql& granted, const stores::JobResources& resources, stores::OnProgress on_progress)
    : granted_(granted),
      add_meaning_(resources.add_meaning),
      database_(resources, granted.data->keys, std::move(on_progress)) {
  LimitValues(database_.Connection());
}

cxx::QueryResult Evaluator::Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters) {
  return database_.Connection().Execute(database_.Connection().ParseSQL(sql).Next(), parameters);
}

std::string Evaluator::Prepare() {
  const Catalog& catalog = granted_.data->catalog;
  // Only now, since arguments arrive as DuckDB writes them, and 2.0 is a good INTEGER.
  add_meaning_(database_.Connection());
  database_.Show({granted_.data, &catalog});
  Run(database_.Connection(), std::string("CREATE SCHEMA ") + kSchema);
  Run(database_.Connection(), std::string("USE ") + kSchema);
  AddPseudonym(database_.Connection(), granted_.pseudonym_key);
  for (const auto& [table, entry] : catalog.tables) {
    Run(database_.Connection(), "CREATE VIEW " + SqlName(table) + " AS " + ShownQuery(granted_, table));
  }
  const OwnerSql& definition = granted_.definition;
  std::vector<std::string> columns;
  columns.reserve(definition.columns.size());
  for (const Column& column : definition.columns) {
    columns.push_back("CAST(#" + std::to_string(columns.size() + 1) + " AS " + column.type + ") AS " +
                      SqlName(column.name));
  }
  return "SELECT " + Join(columns, ", ") + " FROM (" + definition.sql + "\n)";
}

/// By the plan before it is optimized, which does not depend on the rows.
bool Evaluator::IsRowByRow() {
  Run(database_.Connection(), "SET explain_output = 'all'");
  cxx::QueryResult result = Execute("EXPLAIN (FORMAT json) FROM (" + granted_.definition.sql + "\n)", {});
  const cxx::DataChunk plans = result.FetchChunk();
  if (!plans || plans.GetVector(0).GetValue(0).ToText() != "logical_plan") return false;
  const auto plan = nlohmann::json::parse(plans.GetVector(1).GetValue(0).ToText(), nullptr, false);
  result.Drain();
  for (const nlohmann::json* steps = &plan; steps->is_array() && steps->size() == 1;) {
    const nlohmann::json& step = steps->front();
    const std::string name = Lower(step.value("name", ""));
    if (name == "read_parquet") return true;
    if (name != "projection" && name != "filter") break;
    steps = &step.at("children");
  }
  return false;
}

cxx::Value Evaluator::Checked(const Parameter& parameter, const std::optional<std::string>& argument) {
  std::optional<cxx::Value> value;
  if (argument) {
    std::vector<cxx::NamedParam> text;
    text.push_back({"text", TextValue(database_.Connection().GetFactory(), *argument)});
    const std::string cast = "SELECT TRY_CAST($text AS " + parameter.type + ") AS value";
    database_.Complete(Execute("FROM (" + cast + ") WHERE " + ConditionOf(parameter), text),
                       [&](const cxx::DataChunk& chunk) { value = chunk.GetVector(0).GetValue(0); });
  }
  if (!value) throw SqlError("22023", WhatItTakes(parameter));
  return std::move(*value);
}

void Evaluator::Accept(const CallArguments& arguments) {
  const std::vector<Parameter>& parameters = granted_.definition.parameters;
  if (arguments.size() != parameters.size()) throw SqlError("42883", "the query takes other parameters than these");
  for (size_t i = 0; i < parameters.size(); i++) {
    accepted_.push_back({parameters[i].name, Checked(parameters[i], arguments[i])});
  }
}

void Evaluator::Call(const std::function<void(const cxx::DataChunk&)>& take) {
  const OwnerSql& definition = granted_.definition;
  std::string query = Prepare();
  if (!definition.is_ordered) {
    query = "FROM (" + query + ")" + OrderByAll(definition.columns, TieBreakerOf(definition.columns));
  }
  database_.Complete(Execute(query, accepted_), take);
}

}  // namespace duckseal::roles

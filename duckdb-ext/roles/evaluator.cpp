#include "roles/evaluator.hpp"

#include "base/sql_error.hpp"
#include "base/text.hpp"
#include "roles/file_checks.hpp"
#include "roles/names.hpp"
#include "roles/pseudonym.hpp"
#include "roles/value_limits.hpp"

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
std::string ShownQuery(const Derivation& derivation, const std::string& table) {
  std::string whole = Datasets::TableQuery(derivation.source->catalog, table);
  const auto shown = derivation.definition.shown.find(table);
  if (shown == derivation.definition.shown.end()) return whole;
  std::vector<std::string> columns;
  columns.reserve(shown->second.size());
  for (const Column& column : shown->second) {
    columns.push_back("CAST(" + SqlName(column.name) + " AS " + column.type + ") AS " + SqlName(column.name));
  }
  return "SELECT " + Join(columns, ", ") + " FROM (" + whole + ")";
}

}  // namespace

Evaluator::Evaluator(const Derivation& derivation, const resident::Workplace& place, resident::OnProgress on_progress)
    : derivation_(derivation),
      dataset_folder_(place.dataset_folder),
      workshop_(place, derivation.source->keys, std::move(on_progress)) {
  LimitValues(workshop_.Connection());
}

cxx::QueryResult Evaluator::Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters) {
  return workshop_.Connection().Execute(workshop_.Connection().ParseSQL(sql).Next(), parameters);
}

std::string Evaluator::Prepare() {
  const Catalog& catalog = derivation_.source->catalog;
  workshop_.Show({derivation_.source, &catalog});
  Run(workshop_.Connection(), std::string("CREATE SCHEMA ") + kSchema);
  Run(workshop_.Connection(), std::string("USE ") + kSchema);
  AddPseudonym(workshop_.Connection(), derivation_.pseudonym_key);
  for (const auto& [table, entry] : catalog.tables) {
    Run(workshop_.Connection(), "CREATE VIEW " + SqlName(table) + " AS " + ShownQuery(derivation_, table));
  }
  const OwnerSql& definition = derivation_.definition;
  std::vector<std::string> columns;
  columns.reserve(definition.columns.size());
  for (const Column& column : definition.columns) {
    columns.push_back("CAST(#" + std::to_string(columns.size() + 1) + " AS " + column.type + ") AS " +
                      SqlName(column.name));
  }
  // The order of rows, and a store's row groups, would otherwise follow from the rows that were left out.
  return "SELECT " + Join(columns, ", ") + " FROM (" + definition.sql + "\n)" +
         (definition.is_ordered ? "" : " ORDER BY ALL");
}

ViewStore Evaluator::LoadView(const std::string& name, const std::optional<UnreadableFile>& suspect) {
  const Catalog& catalog = derivation_.source->catalog;
  Seal& seal = workshop_.State();
  const auto failed_on = [](const UnreadableFile& file) { return ViewStore{{}, 0, ProblemWith(file), file}; };
  if (suspect) {
    const uint64_t edition = seal.datasets.AddEdition({dataset_folder_, {derivation_.source, &catalog}});
    const std::string url = Datasets::FileUrl(catalog, edition, suspect->table, suspect->path);
    if (const auto file = TryReading(seal, url, suspect->span)) return failed_on(*file);
  }
  try {
    return FillStore(name);
  } catch (const std::exception& error) {
    for (const auto& table : catalog.tables) {
      if (const auto file = seal.unreadable.FirstOf(catalog, table.first)) return failed_on(*file);
    }
    return {{}, 0, resident::ReasonOf(error), std::nullopt};
  }
}

ViewStore Evaluator::FillStore(const std::string& name) {
  const std::string query = Prepare();
  const resident::StoreFile store = workshop_.BeginStore(name);
  const std::string relation = resident::Workshop::RelationOf(store);
  workshop_.Complete(Execute("CREATE TABLE " + relation + " AS " + query, {}));
  const uint64_t rows = std::stoull(TextRows(workshop_.Connection(), "SELECT count(*) FROM " + relation).at(0).at(0));
  workshop_.FinishStore();
  return {store, rows, "", std::nullopt};
}

cxx::Value Evaluator::Checked(const Parameter& parameter, const std::optional<std::string>& argument) {
  std::optional<cxx::Value> value;
  if (argument) {
    std::vector<cxx::NamedParam> text;
    text.push_back({"text", TextValue(workshop_.Connection().GetFactory(), *argument)});
    const std::string cast = "SELECT TRY_CAST($text AS " + parameter.type + ") AS value";
    workshop_.Complete(Execute("FROM (" + cast + ") WHERE " + ConditionOf(parameter), text),
                       [&](const cxx::DataChunk& chunk) { value = chunk.GetVector(0).GetValue(0); });
  }
  if (!value) throw SqlError("22023", WhatItTakes(parameter));
  return std::move(*value);
}

void Evaluator::Accept(const Arguments& arguments) {
  const std::vector<Parameter>& parameters = derivation_.definition.parameters;
  if (arguments.size() != parameters.size()) throw SqlError("42883", "the query takes other parameters than these");
  for (size_t i = 0; i < parameters.size(); i++) {
    accepted_.push_back({parameters[i].name, Checked(parameters[i], arguments[i])});
  }
}

void Evaluator::Call(const std::function<void(const cxx::DataChunk&)>& take) {
  workshop_.Complete(Execute(Prepare(), accepted_), take);
}

}  // namespace duckseal::roles

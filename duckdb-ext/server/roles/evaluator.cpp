#include "server/roles/evaluator.hpp"

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "engine/api.hpp"
#include "server/roles/functions.hpp"
#include "server/roles/names.hpp"
#include "server/roles/pinned_rows.hpp"
#include "server/roles/pseudonym.hpp"
#include "server/roles/row_order.hpp"
#include "server/roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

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

/// That of an agreement's table is its party's name, a dot, and its own.
std::string NameInSql(const std::string& name, const Catalog::Table& table) {
  if (table.party.empty()) return SqlName(name);
  return SqlName(table.party) + "." + SqlName(name.substr(table.party.size() + 1));
}

std::string AsOneList(const std::string& query, const std::vector<Column>& columns) {
  std::vector<std::string> fields;
  fields.reserve(columns.size());
  for (const Column& column : columns) fields.push_back(SqlString(column.name) + ": " + SqlName(column.name));
  return "SELECT list(fields ORDER BY place) FROM (SELECT {" + Join(fields, ", ") +
         "} AS fields, row_number() OVER () AS place FROM (" + query + "))";
}

}  // namespace

Evaluator::Evaluator(const GrantedSql& granted, const stores::JobResources& resources, stores::OnProgress on_progress)
    : granted_(granted),
      add_meaning_(resources.add_meaning),
      database_(resources, granted.data->keys, std::move(on_progress)) {
  LimitValues(database_.Connection());
  // One party's SQL runs in the same process as another's keys.
  FunctionNames allowed = AllowedFunctions();
  allowed.table.insert("checkpoint");  // For a view's store.
  RefuseOtherFunctions(RawHandle(database_.Connection().GetFactory()), allowed);
}

cxx::QueryResult Evaluator::Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters) {
  return database_.Connection().Execute(database_.Connection().ParseSQL(sql).Next(), parameters);
}

std::string Evaluator::Prepare() {
  const Catalog& catalog = granted_.data->catalog;
  const OwnerSql& definition = granted_.definition;
  cxx::Connection& connection = database_.Connection();
  database_.Show({granted_.data, &catalog});
  for (const auto& [name, table] : catalog.tables) {
    if (!table.party.empty()) Run(connection, "CREATE SCHEMA IF NOT EXISTS " + SqlName(table.party));
  }
  for (const auto& [name, pin] : definition.pins) {
    const std::string relation = NameInSql(name, catalog.tables.at(name));
    database_.Complete("CREATE TABLE " + relation + " AS " + ShownQuery(granted_, name));
    if (DigestOfRows(database_, relation, definition.shown.at(name), *pin.salt) != pin.digest) throw NotAsPinned(name);
  }
  // Only now, since arguments and pinned rows are written as DuckDB writes them, and 2.0 is a good INTEGER.
  add_meaning_(connection);
  Run(connection, std::string("CREATE SCHEMA ") + kSchema);
  Run(connection, std::string("USE ") + kSchema);
  AddPseudonym(connection, granted_.pseudonym_key);
  for (const auto& [name, table] : catalog.tables) {
    if (definition.pins.count(name) > 0) continue;
    Run(connection, "CREATE VIEW " + NameInSql(name, table) + " AS " + ShownQuery(granted_, name));
  }
  std::vector<std::string> columns;
  columns.reserve(definition.columns.size());
  for (const Column& column : definition.columns) {
    columns.push_back("CAST(#" + std::to_string(columns.size() + 1) + " AS " + column.type + ") AS " +
                      SqlName(column.name));
  }
  std::string query = "SELECT " + Join(columns, ", ") + " FROM (" + definition.sql + "\n)";
  if (definition.min_group == 0) return query;
  return query + " WHERE #" + std::to_string(columns.size() + 1) + " >= " + std::to_string(definition.min_group);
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

void Evaluator::Accept(const CallArguments& arguments) {
  accepted_ = AcceptArguments(database_, granted_.definition.parameters, arguments);
}

void Evaluator::Call(const std::function<void(const cxx::DataChunk&)>& take) {
  const OwnerSql& definition = granted_.definition;
  std::string query = Prepare();
  if (!definition.is_ordered) {
    query = "FROM (" + query + ")" + OrderByAll(definition.columns, TieBreakerOf(definition.columns));
  }
  if (definition.TakesList()) query = AsOneList(query, definition.columns);
  database_.Complete(Execute(query, accepted_), take);
}

}  // namespace duckseal::roles

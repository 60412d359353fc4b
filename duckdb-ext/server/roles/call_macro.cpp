#include "server/roles/call_macro.hpp"

#include "server/roles/arguments.hpp"
#include "server/roles/names.hpp"

namespace duckseal::roles {
namespace {

/// The cast tells a client the type of its statement's parameter, and reads a time in the caller's zone. A number goes
/// on as it was written, so that the evaluator notices if it would be rounded.
std::string AsText(const std::string& value, const std::string& type) {
  const std::string cast = "TRY_CAST(" + value + " AS " + type + ")";
  if (!IsExactNumber(type)) return "CAST(" + cast + " AS VARCHAR)";
  return "CASE WHEN " + cast + " IS NOT NULL THEN system.main.concat(" + value + ") END";
}

/// The values of the table that the argument names, row after row. One row too many is enough to refuse it.
std::string CellsOf(const Parameter& list) {
  std::vector<std::string> cells;
  std::vector<std::string> names;
  for (const Column& column : list.columns) {
    cells.push_back(AsText("\"the list\"." + SqlName(column.name), column.type));
    names.push_back(SqlString(column.name));
  }
  // With COLUMNS, the error names a column that the table lacks.
  const std::string table =
      "SELECT COLUMNS([" + Join(names, ", ") + "]) FROM system.main.query_table(" + SqlName(list.name) + ")";
  const std::string rows = "SELECT [" + Join(cells, ", ") + "] AS \"its row\" FROM (" + table +
                           ") AS \"the list\" LIMIT " + std::to_string(kMostListRows + 1);
  return "(SELECT system.main.flatten(system.main.list(\"its row\")) FROM (" + rows + "))";
}

std::string BodyWithList(const std::string& name, const OwnerSql& query) {
  std::vector<std::string> arguments;
  arguments.reserve(query.parameters.size());
  for (const Parameter& each : query.parameters) {
    arguments.push_back(each.IsList() ? CellsOf(each) : "[" + AsText(SqlName(each.name), each.type) + "]");
  }
  const std::string call =
      std::string("system.main.") + kListCallFunction + "(" + SqlString(name) + ", [" + Join(arguments, ", ") + "])";
  return "SELECT unnest(" + call + ", max_depth := 2)";
}

std::string Body(const std::string& name, const OwnerSql& query) {
  std::vector<std::string> arguments = {SqlString(name)};
  for (const Parameter& each : query.parameters) arguments.push_back(AsText(SqlName(each.name), each.type));
  return std::string("FROM system.main.") + kCallFunction + "(" + Join(arguments, ", ") + ")";
}

}  // namespace

std::string CallMacro(const std::string& name, const OwnerSql& query) {
  std::vector<std::string> parameters;
  parameters.reserve(query.parameters.size());
  for (const Parameter& parameter : query.parameters) parameters.push_back(SqlName(parameter.name));
  return "CREATE TEMP MACRO " + SqlName(name) + "(" + Join(parameters, ", ") + ") AS TABLE " +
         (query.TakesList() ? BodyWithList(name, query) : Body(name, query));
}

}  // namespace duckseal::roles

#include "server/custody/policy_json.hpp"

#include "core/base/error.hpp"

namespace duckseal::custody {
namespace {

using Json = nlohmann::json;

std::vector<roles::Column> ParseColumns(const Json& pairs) {
  std::vector<roles::Column> columns;
  for (const Json& pair : pairs) columns.push_back({pair.at(0), pair.at(1)});
  return columns;
}

roles::Parameter ParseParameter(const Json& values) {
  RequireOnly(values, {"name", "type", "choices", "min", "max", "columns", "min_rows"});
  roles::Parameter parameter;
  parameter.name = values.at("name");
  parameter.type = values.at("type");
  parameter.choices = values.value("choices", Json::array());
  if (values.contains("min")) parameter.min = values.at("min").get<std::string>();
  if (values.contains("max")) parameter.max = values.at("max").get<std::string>();
  parameter.columns = ParseColumns(values.value("columns", Json::array()));
  parameter.min_rows = values.value("min_rows", uint64_t{0});
  return parameter;
}

/// `known` are the fields that only its kind has.
roles::OwnerSql ParseSql(const Json& values, std::set<std::string> known) {
  known.insert({"sql", "written", "description", "tables", "keys", "shown", "columns", "min_group", "reads"});
  RequireOnly(values, known);
  roles::OwnerSql parsed;
  parsed.sql = values.at("sql");
  parsed.written = values.value("written", parsed.sql);
  parsed.description = values.value("description", "");
  parsed.reads = {values.at("tables"), values.at("keys")};
  parsed.columns = ParseColumns(values.at("columns"));
  parsed.min_group = values.value("min_group", uint64_t{0});
  parsed.columns_read = values.at("reads");
  const Json shown = values.value("shown", Json::object());
  for (const auto& [table, columns] : shown.items()) parsed.shown[table] = ParseColumns(columns);
  return parsed;
}

}  // namespace

void RequireOnly(const Json& object, const std::set<std::string>& known) {
  for (const auto& field : object.items()) {
    if (known.count(field.key()) > 0) continue;
    throw Error("the policy uses " + Quoted(field.key()) +
                ", which this server does not know. Ask the operator to upgrade duckseal");
  }
}

roles::Rights ParseOwnerSql(const Json& holder) {
  roles::Rights rights;
  const Json views = holder.value("views", Json::object());
  const Json queries = holder.value("queries", Json::object());
  for (const auto& [name, values] : views.items()) {
    roles::OwnerSql& view = rights.views[name] = ParseSql(values, {"has_frozen_clock"});
    view.has_frozen_clock = values.value("has_frozen_clock", false);
  }
  for (const auto& [name, values] : queries.items()) {
    roles::OwnerSql& query = rights.queries[name] =
        ParseSql(values, {"is_ordered", "is_counted", "max_calls", "parameters"});
    query.is_ordered = values.at("is_ordered");
    query.is_counted = values.at("is_counted");
    query.max_calls = values.value("max_calls", uint64_t{0});
    for (const Json& parameter : values.at("parameters")) query.parameters.push_back(ParseParameter(parameter));
  }
  return rights;
}

}  // namespace duckseal::custody

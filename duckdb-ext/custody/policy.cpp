#include "custody/policy.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "crypto/openssl.hpp"

namespace duckseal::custody {
namespace {

using Json = nlohmann::json;

void RequireOnly(const Json& object, const std::set<std::string>& known) {
  for (const auto& field : object.items()) {
    if (known.count(field.key()) > 0) continue;
    throw Error("the policy uses " + Quoted(field.key()) +
                ", which this server does not know. Ask the operator to upgrade duckseal");
  }
}

roles::Parameter ParseParameter(const Json& values) {
  RequireOnly(values, {"name", "type", "choices", "min", "max"});
  roles::Parameter parameter{values.at("name"), values.at("type"), values.value("choices", Json::array()), {}, {}};
  if (values.contains("min")) parameter.min = values.at("min").get<std::string>();
  if (values.contains("max")) parameter.max = values.at("max").get<std::string>();
  return parameter;
}

std::vector<roles::Column> ParseColumns(const Json& pairs) {
  std::vector<roles::Column> columns;
  for (const Json& pair : pairs) columns.push_back({pair.at(0), pair.at(1)});
  return columns;
}

roles::OwnerSql ParseView(const Json& values) {
  roles::OwnerSql view;
  view.sql = values.at("sql");
  view.reads = {values.at("tables"), values.at("keys")};
  view.columns = ParseColumns(values.at("columns"));
  const Json shown = values.value("shown", Json::object());
  for (const auto& [table, columns] : shown.items()) view.shown[table] = ParseColumns(columns);
  return view;
}

roles::Rights ParseRights(const Json& role) {
  // The other name makes the first release refuse a role whose views and queries it would pass over.
  const char* tables = role.contains("views") || role.contains("queries") ? "whole_tables" : "tables";
  RequireOnly(role, {tables, "keys", "views", "queries"});
  roles::Rights rights;
  rights.own = {role.at(tables), role.at("keys")};
  const Json views = role.value("views", Json::object());
  const Json queries = role.value("queries", Json::object());
  for (const auto& [name, values] : views.items()) {
    RequireOnly(values, {"sql", "tables", "keys", "shown", "columns"});
    rights.views[name] = ParseView(values);
  }
  for (const auto& [name, values] : queries.items()) {
    RequireOnly(values, {"sql", "tables", "keys", "shown", "columns", "is_ordered", "is_counted", "parameters"});
    roles::OwnerSql& query = rights.queries[name] = ParseView(values);
    query.is_ordered = values.at("is_ordered");
    query.is_counted = values.at("is_counted");
    for (const Json& parameter : values.at("parameters")) query.parameters.push_back(ParseParameter(parameter));
  }
  return rights;
}

}  // namespace

bool Policy::CountsCalls() const {
  return std::any_of(roles.begin(), roles.end(), [](const auto& role) {
    const auto& queries = role.second.queries;
    return std::any_of(queries.begin(), queries.end(), [](const auto& query) { return query.second.is_counted; });
  });
}

Policy Policy::Parse(Bytes json) try {
  Json values = Json::parse(json);
  RequireOnly(values, {"revision", "catalog_digest", "compatibility", "resident", "roles", "users", "awaits_files"});
  Policy policy;
  policy.revision = values.at("revision");
  policy.catalog_digest = values.at("catalog_digest");
  policy.resident = values.at("resident");
  const std::string compatibility = values.value("compatibility", "duckdb");
  if (compatibility != "duckdb" && compatibility != "postgresql") {
    throw Error("this server does not know the compatibility " + Quoted(compatibility) +
                ". Ask the operator to upgrade");
  }
  policy.compatibility = compatibility == "duckdb" ? Compatibility::kDuckDb : Compatibility::kPostgres;
  for (const auto& [name, role] : values.at("roles").items()) policy.roles[name] = ParseRights(role);
  for (const auto& [certificate, user] : values.at("users").items()) {
    RequireOnly(user, {"name", "role"});
    policy.users[certificate] = {user.at("name"), user.at("role")};
  }
  if (policy.catalog_digest.empty()) throw Error("the catalog's digest is missing");
  policy.awaits_files = values.value("awaits_files", true);
  values.erase("awaits_files");
  values.erase("catalog_digest");
  policy.digest = Sha256(values.dump());
  return policy;
} catch (const Json::exception&) {
  throw Error("the policy is malformed. Use the same version of duckseal as the server");
}

}  // namespace duckseal::custody

#include "server/custody/policy.hpp"

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"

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
  view.written = values.value("written", view.sql);
  view.description = values.value("description", "");
  view.has_frozen_clock = values.value("has_frozen_clock", false);
  view.reads = {values.at("tables"), values.at("keys")};
  view.columns = ParseColumns(values.at("columns"));
  const Json shown = values.value("shown", Json::object());
  for (const auto& [table, columns] : shown.items()) view.shown[table] = ParseColumns(columns);
  return view;
}

roles::Rights ParseRights(const Json& role) {
  RequireOnly(role, {"name", "rights", "tables", "keys", "views", "queries"});
  roles::Rights rights;
  rights.own = {role.at("tables"), role.at("keys")};
  const Json views = role.value("views", Json::object());
  const Json queries = role.value("queries", Json::object());
  for (const auto& [name, values] : views.items()) {
    RequireOnly(values, {"sql", "written", "description", "tables", "keys", "shown", "columns", "has_frozen_clock"});
    rights.views[name] = ParseView(values);
  }
  for (const auto& [name, values] : queries.items()) {
    RequireOnly(values, {"sql", "written", "description", "tables", "keys", "shown", "columns", "is_ordered",
                         "is_counted", "parameters"});
    roles::OwnerSql& query = rights.queries[name] = ParseView(values);
    query.is_ordered = values.at("is_ordered");
    query.is_counted = values.at("is_counted");
    for (const Json& parameter : values.at("parameters")) query.parameters.push_back(ParseParameter(parameter));
  }
  return rights;
}

Restriction RestrictionOf(const Json& values) {
  RequireOnly(values, {"denied", "expires"});
  return {values.at("denied"), values.at("expires")};
}

}  // namespace

Restriction ParseRestriction(Bytes json) try {
  return RestrictionOf(Json::parse(json));
} catch (const Json::exception&) {
  throw Error("the restriction is malformed. Use the same version of duckseal as the server");
}

Policy Policy::Parse(Bytes json) try {
  const Json values = Json::parse(json);
  RequireOnly(values, {"revision", "hash", "catalog_digest", "resident", "roles", "users", "awaits_files", "now",
                       "after_restrictions", "restriction"});
  Policy policy;
  policy.revision = values.at("revision");
  policy.digest = values.at("hash");
  policy.clock = OwnersClock(values.at("now").get<int64_t>());
  policy.after_restrictions = values.at("after_restrictions");
  policy.restriction = RestrictionOf(values.at("restriction"));
  policy.awaits_files = values.at("awaits_files");
  policy.catalog_digest = values.at("catalog_digest");
  if (!values.at("resident").is_null()) policy.resident = values.at("resident").get<std::set<std::string>>();
  for (const Json& role : values.at("roles")) {
    policy.roles.push_back({role.at("name"), ParseRights(role), role.at("rights")});
  }
  for (const auto& [certificate, listed] : values.at("users").items()) {
    RequireOnly(listed, {"name", "role", "rights", "expires"});
    User& user = policy.users[certificate] = {listed.at("name"), listed.at("role"), listed.at("rights")};
    user.expires = listed.value("expires", user.expires);
  }
  if (policy.catalog_digest.empty()) throw Error("the catalog's digest is missing");
  return policy;
} catch (const Json::exception&) {
  throw Error("the policy is malformed. Use the same version of duckseal as the server");
}

}  // namespace duckseal::custody

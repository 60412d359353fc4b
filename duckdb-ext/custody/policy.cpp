#include "custody/policy.hpp"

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

}  // namespace

Policy Policy::Parse(Bytes json) try {
  Json values = Json::parse(json);
  RequireOnly(values, {"revision", "catalog_digest", "compatibility", "resident", "roles", "users"});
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
  for (const auto& [name, role] : values.at("roles").items()) {
    RequireOnly(role, {"tables", "keys"});
    policy.roles[name] = {role.at("tables"), role.at("keys")};
  }
  for (const auto& [certificate, user] : values.at("users").items()) {
    RequireOnly(user, {"name", "role"});
    policy.users[certificate] = {user.at("name"), user.at("role")};
  }
  if (policy.catalog_digest.empty()) throw Error("the catalog's digest is missing");
  values.erase("catalog_digest");
  policy.digest = Sha256(values.dump());
  return policy;
} catch (const Json::exception&) {
  throw Error("the policy is malformed. Use the same version of duckseal as the server");
}

}  // namespace duckseal::custody

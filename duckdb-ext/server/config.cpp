#include "server/config.hpp"

#include <nlohmann/json.hpp>

#include "crypto/openssl.hpp"

namespace duckseal::server {

using Json = nlohmann::json;

Config Config::Parse(Bytes json) try {
  const Json values = Json::parse(json);
  Config config;
  config.host = values.at("host");
  config.port = values.at("port");
  config.owner = values.at("owner");
  config.dataset = values.at("dataset");
  config.spill = values.at("spill");
  config.audit = values.at("audit");
  config.max_roles = values.at("max_roles");
  config.max_connections = values.at("max_connections");
  config.spare_connections = values.at("spare_connections");
  config.idle_time = std::chrono::seconds(values.at("idle_seconds").get<int32_t>());
  config.query_time = std::chrono::seconds(values.at("query_seconds").get<int32_t>());
  config.role_threads = values.at("role_threads");
  config.role_async_threads = values.at("role_async_threads");
  config.role_memory = values.at("role_memory");
  return config;
} catch (const Json::exception&) {
  throw Error("the server's configuration is malformed. Start the server with `duckseal run`");
}

Policy Policy::Parse(Bytes json) try {
  Json values = Json::parse(json);
  Policy policy;
  policy.revision = values.at("revision");
  policy.catalog_digest = values.at("catalog_digest");
  policy.resident = values.at("resident");
  for (const auto& [name, role] : values.at("roles").items()) policy.roles[name] = {role.at("tables"), role.at("keys")};
  for (const auto& [certificate, user] : values.at("users").items()) {
    policy.users[certificate] = {user.at("name"), user.at("role")};
  }
  if (policy.catalog_digest.empty()) throw Error("the catalog's digest is missing");
  values.erase("catalog_digest");
  policy.digest = Sha256(values.dump());
  return policy;
} catch (const Json::exception&) {
  throw Error("the policy is malformed. Use the same version of duckseal as the server");
}

}  // namespace duckseal::server

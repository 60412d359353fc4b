#include "server/custody/policy.hpp"

#include "core/base/json_depth.hpp"
#include "server/custody/policy_json.hpp"

namespace duckseal::custody {
namespace {

using Json = nlohmann::json;

PolicyRole ParseRole(const Json& role) {
  RequireOnly(role, {"name", "rights", "tables", "keys", "views", "queries", "expects_lists"});
  roles::Rights rights = ParseOwnerSql(role);
  rights.own = {role.at("tables"), role.at("keys")};
  rights.expects_lists = role.value("expects_lists", false);
  return {role.at("name"), std::move(rights), role.at("rights")};
}

void AddUser(Users& users, const std::string& certificate, const Json& listed) {
  RequireOnly(listed, {"name", "roles", "expires"});
  bool is_first = true;
  for (const Json& role : listed.at("roles")) {
    RequireOnly(role, {"name", "rights"});
    User& user = users[{certificate, role.at("name")}] = {listed.at("name"), role.at("name"), role.at("rights")};
    user.expires = listed.value("expires", user.expires);
    user.is_default = std::exchange(is_first, false);
  }
}

PolicyApproval ParseApproval(const Json& values) {
  RequireOnly(values, {"terms", "keys", "right"});
  return {Agreement::Parse(values.at("terms").get<std::string>()), values.at("keys"), values.at("right")};
}

Restriction RestrictionOf(const Json& values) {
  RequireOnly(values, {"denied", "expires"});
  return {values.at("denied"), values.at("expires")};
}

}  // namespace

Restriction ParseRestriction(Bytes json) try {
  return RestrictionOf(Json::parse(ShallowJson(json)));
} catch (const Json::exception&) {
  throw Error("the restriction is malformed. Use the same version of duckseal as the server");
}

Policy Policy::Parse(Bytes json) try {
  const Json values = Json::parse(ShallowJson(json));
  RequireOnly(values, {"revision", "hash", "catalog_digest", "resident", "roles", "users", "agreements", "staff",
                       "renamed_columns", "auditors_keys", "awaits_files", "now", "after_restrictions", "restriction"});
  Policy policy;
  policy.revision = values.at("revision");
  policy.digest = values.at("hash");
  policy.clock = OwnersClock(values.at("now").get<int64_t>());
  policy.after_restrictions = values.at("after_restrictions");
  policy.restriction = RestrictionOf(values.at("restriction"));
  policy.awaits_files = values.at("awaits_files");
  policy.catalog_digest = values.at("catalog_digest");
  policy.staff = values.at("staff");
  policy.renamed_columns = values.at("renamed_columns");
  policy.auditors_keys = values.at("auditors_keys");
  if (!values.at("resident").is_null()) policy.resident = values.at("resident").get<std::set<std::string>>();
  for (const Json& role : values.at("roles")) policy.roles.push_back(ParseRole(role));
  for (const auto& [certificate, listed] : values.at("users").items()) AddUser(policy.users, certificate, listed);
  for (const Json& approval : values.at("agreements")) policy.approvals.push_back(ParseApproval(approval));
  if (policy.catalog_digest.empty()) throw Error("the catalog's digest is missing");
  return policy;
} catch (const Json::exception&) {
  throw Error("the policy is malformed. Use the same version of duckseal as the server");
}

}  // namespace duckseal::custody

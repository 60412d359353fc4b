#include "server/custody/agreement.hpp"

#include "core/base/json_depth.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "server/custody/policy_json.hpp"

namespace duckseal::custody {
namespace {

using Json = nlohmann::json;

constexpr size_t kIdDigits = 24;
constexpr size_t kLongestName = 32;
constexpr const char* kHexDigits = "0123456789abcdef";

Agreement::Party ParseParty(const Json& values) {
  RequireOnly(values, {"certificate", "tables", "revision", "digests"});
  Agreement::Party party{values.at("certificate"), values.at("tables"), std::nullopt, values.at("digests")};
  if (values.contains("revision")) party.revision = values.at("revision").get<uint64_t>();
  return party;
}

/// Other parties are shown it, so it is plain text.
std::string IdOf(const std::string& name, const std::string& file, const Agreement& agreement) {
  const bool is_plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (!is_plain || name.empty() || name.size() > kLongestName || file.size() != 64) {
    throw Error("an agreement is malformed. Use the same version of duckseal as the server");
  }
  std::string text = file;
  for (const auto& party : agreement.parties) text += party.second.certificate;
  return name + "_" + Hex(Sha256(text)).substr(0, kIdDigits);
}

}  // namespace

Agreement Agreement::Parse(Bytes terms) {
  const Json values = Json::parse(ShallowJson(terms));
  RequireOnly(values, {"name", "file", "parties", "recipients", "expires", "views", "queries"});
  Agreement agreement;
  for (const auto& [name, party] : values.at("parties").items()) agreement.parties[name] = ParseParty(party);
  agreement.id = IdOf(values.at("name"), values.at("file"), agreement);
  agreement.digest = Sha256(terms);
  agreement.recipients = values.at("recipients");
  agreement.expires = values.at("expires");
  agreement.rights = ParseOwnerSql(values);
  return agreement;
}

bool Agreement::IsId(std::string_view role) {
  const size_t last_other = role.find_last_not_of(kHexDigits);
  return last_other != std::string_view::npos && role[last_other] == '_' && role.size() - last_other - 1 == kIdDigits;
}

}  // namespace duckseal::custody

#include "server/config.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"

namespace duckseal::server {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 5;

}  // namespace

Config Config::Parse(Bytes json) try {
  const Json values = Json::parse(json);
  // Each deployment carries the extension that its file was written for, so no other version has to be read.
  if (values.at("version") != kVersion) {
    throw Error("server.json was written by another release than this extension. Run `duckseal build` again");
  }
  Config config;
  config.host = values.at("host");
  config.port = values.at("port");
  for (const Json& party : values.at("parties")) {
    config.parties.push_back({party.at("name"), party.at("certificate"), party.at("dataset")});
  }
  config.is_preview = values.at("is_preview");
  config.audit_folder = values.at("audit");
  config.ticket_folder = values.at("tickets");
  config.owner_threads = values.at("owner_threads");
  config.heap_to_commit = values.at("heap_to_commit");
  config.memory_to_scrub = values.at("memory_to_scrub");
  config.time_limits.idle = std::chrono::seconds(values.at("idle_seconds").get<int32_t>());
  config.time_limits.query = std::chrono::seconds(values.at("query_seconds").get<int32_t>());
  config.machine = {values.at("threads"), values.at("memory"), values.at("max_roles"), values.at("least_role_memory")};
  config.capacity.max_connections = values.at("max_connections");

  roles::Resources& resources = config.capacity.resources;
  resources.spill_folder = values.at("spill");
  if (!values.at("role_spill").is_null()) resources.spill_limit = values.at("role_spill").get<uint64_t>();
  if (!values.at("store_limit").is_null()) resources.store_limit = values.at("store_limit").get<uint64_t>();
  return config;
} catch (const Json::exception&) {
  throw Error("the server's configuration is malformed. Start the server with `duckseal run`");
}

void Config::MoveTo(const std::string& address) {
  const size_t colon = address.rfind(':');
  const auto number = colon == std::string::npos ? std::nullopt : ParseUnsigned(address.substr(colon + 1));
  if (!number || *number > UINT16_MAX) {
    throw Error("DUCKSEAL_LISTEN takes an IP address and a port, such as 0.0.0.0:5433");
  }
  port = static_cast<uint16_t>(*number);
  host = address.substr(0, colon);
  if (host.size() > 2 && host.front() == '[' && host.back() == ']') host = host.substr(1, host.size() - 2);
}

std::vector<std::string> Config::PartyNames() const {
  std::vector<std::string> names;
  for (const Party& party : parties) {
    if (!party.name.empty()) names.push_back(party.name);
  }
  return names;
}

custody::Capacity Config::CapacityOf(const Party& party) const {
  const size_t shares = PartyNames().size() + 1;
  custody::Capacity share = capacity;
  roles::Resources& resources = share.resources;
  share.max_connections /= shares;
  if (resources.store_limit) *resources.store_limit /= shares;
  resources.dataset_folder = party.dataset_folder;
  resources.store_folder = resources.spill_folder + "/stores" + (party.name.empty() ? "" : "-" + party.name);
  return share;
}

std::string Config::AuditFolderOf(const Party& party) const {
  return party.name.empty() ? audit_folder : audit_folder + "/" + party.name;
}

bool Config::NeedsGateway() const {
  return std::any_of(parties.begin(), parties.end(),
                     [](const Party& party) { return StartsWith(party.dataset_folder, "gateway://"); });
}

std::string Config::TicketPath(const char* gateway_port) const {
  const auto number = ParseUnsigned(gateway_port != nullptr ? gateway_port : "");
  if (!number) throw Error("this server's data are in a bucket. Start it with `duckseal run`, which starts a gateway");
  return ticket_folder + "/duckseal-" + std::to_string(*number) + ".gateway";
}

}  // namespace duckseal::server

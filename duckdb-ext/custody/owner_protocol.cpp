#include "custody/owner_protocol.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "keys/key_file.hpp"

namespace duckseal::custody {
namespace {

constexpr int kVersion = 3;
constexpr size_t kKeySize = 32;

Bytes Take(Bytes& rest, size_t size) {
  if (size > rest.size()) throw Error("the request is malformed. Use the same version of duckseal as the server");
  const Bytes taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

Release ParseRelease(Bytes rest) {
  Release release;
  release.policy = Policy::Parse(Take(rest, rest.find('\0')));
  Take(rest, 1);
  release.audit_key = Share(Secret(Take(rest, kKeySize)));
  const auto size = LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t)));
  release.keys = ParseKeyFile(Take(rest, size));
  if (!rest.empty()) release.pseudonym_key = Share(Secret(Take(rest, kKeySize)));
  return release;
}

PermitAnswer ParsePermitAnswer(Bytes rest) {
  const auto id = LoadBigEndian<uint64_t>(Take(rest, sizeof(uint64_t)));
  return {id, static_cast<Permits::Verdict>(Take(rest, 1)[0])};
}

Renewal ParseRenewal(Bytes rest) {
  Renewal renewal;
  renewal.terms.time = std::chrono::seconds(LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t))));
  renewal.terms.statements = LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t)));
  renewal.challenge = Take(rest, rest.find('\0'));
  renewal.certificate = rest.substr(1);
  return renewal;
}

nlohmann::json Describe(const RunningQuery& query) {
  return {{"id", query.id},
          {"user", query.user.name},
          {"role", query.user.role},
          {"sql", query.sql},
          {"microseconds", query.microseconds}};
}

nlohmann::json Describe(const Health& health) {
  nlohmann::json json = {{"state", health.state},
                         {"dataset", health.seen.dataset.number},
                         {"policy", health.seen.policy.number},
                         {"is_whole", health.is_whole},
                         {"is_draining", health.is_draining},
                         {"connections", health.connections},
                         {"statements", health.statements},
                         {"bytes_decrypted", health.bytes_decrypted}};
  if (health.lease) {
    json["seconds_left"] = health.lease->time.count();
    json["statements_left"] = health.lease->statements;
  }
  if (health.audit) {
    json["audit_records"] = health.audit->records;
    json["audit_hash"] = Hex(health.audit->last_hash);
  }
  return json;
}

nlohmann::json Describe(const TableStatus& status) {
  const resident::Progress& progress = status.progress;
  nlohmann::json table = {{"role", status.role}, {"table", status.table}, {"done", progress.done}};
  if (!progress.problem.empty()) table["problem"] = progress.problem;
  if (progress.store) {
    table["bytes"] = progress.store->file->Size();
    table["files_read"] = progress.store->files_read;
  }
  return table;
}

nlohmann::json Describe(const ViewsStatus& status) {
  return {{"role", status.role}, {"is_loading", status.is_loading}, {"view", status.view},
          {"done", status.done}, {"bytes", status.bytes},           {"problem", status.problem}};
}

nlohmann::json Describe(const Fault& fault) {
  return {{"role", fault.role}, {"name", fault.name}, {"problem", fault.problem}};
}

nlohmann::json Describe(const Permits::Request& call) {
  return {{"id", call.id}, {"user", call.user.name}, {"role", call.user.role}, {"query", call.query}};
}

template <class Item>
nlohmann::json DescribeAll(const std::vector<Item>& items) {
  nlohmann::json list = nlohmann::json::array();
  for (const Item& item : items) list.push_back(Describe(item));
  return list;
}

}  // namespace

OwnerRequest ParseOwnerRequest(const std::string& version, char type, Bytes body) {
  if (type == 'L') return LockRequest{};
  // Later versions add requests, and add to the end of an answer, which a client of the first does not read.
  if (version != "1" && version != "2" && version != kLastingVersion) {
    throw Error("this server speaks the owner's protocol up to version " + std::to_string(kVersion) + ", not " +
                Quoted(version) + ". Ask the operator to upgrade duckseal");
  }
  if (type == 'S') return StatusRequest{};
  if (type == 'W') return WatchRequest{};
  if (type == 'D') return CatalogRequest{};
  if (type == 'X') return CancelRequest{LoadBigEndian<int32_t>(Take(body, sizeof(int32_t)))};
  if (type == 'P') return ParsePermitAnswer(body);
  if (type == 'R') return ParseRenewal(body);
  if (type != 'U') throw Error("this server does not know that request. Ask the operator to upgrade duckseal");
  return ParseRelease(body);
}

std::string OwnerAnswer::Body() const {
  const nlohmann::json details = {{"version", kVersion},
                                  {"warnings", warnings},
                                  {"health", Describe(health)},
                                  {"resident", DescribeAll(resident)},
                                  {"queries", DescribeAll(queries)},
                                  // Beside the health, in which an earlier client takes no new field.
                                  {"views", DescribeAll(health.views)},
                                  {"faults", DescribeAll(health.faults)},
                                  {"reached", health.reached ? nlohmann::json(*health.reached) : nullptr},
                                  {"calls", DescribeAll(calls)},
                                  {"challenge", challenge},
                                  {"stored_catalog", stored_catalog}};
  return outcome + '\0' + details.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace duckseal::custody

#include "server/custody/owner_protocol.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "core/keys/packed_keys.hpp"

namespace duckseal::custody {
namespace {

constexpr size_t kIdSize = 8;
constexpr size_t kKeySize = 32;
constexpr size_t kLongestCommand = 120;

Bytes Take(Bytes& rest, size_t size) {
  if (size > rest.size()) throw Error("the request is malformed. Use the same version of duckseal as the server");
  const Bytes taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

TakeAwayRequest ParseTakeAway(Bytes rest) {
  TakeAwayRequest request;
  const Bytes restriction = Take(rest, rest.find('\0'));
  Take(rest, 1);
  if (!restriction.empty()) request.restriction = ParseRestriction(restriction);
  if (rest.empty()) return request;
  const std::string replaced(Take(rest, rest.find('\0')));
  Take(rest, 1);
  const auto is_printable = [](char character) { return character > ' ' && character <= '~'; };
  if (rest.size() > RecordUpdate::kLargest || !std::all_of(rest.begin(), rest.end(), is_printable)) {
    throw Error("the owner's record is malformed. Use the same version of duckseal as the server");
  }
  request.update = {std::string(rest), replaced};
  return request;
}

PermitAnswer ParsePermitAnswer(Bytes rest) {
  const auto id = LoadBigEndian<uint64_t>(Take(rest, sizeof(uint64_t)));
  return {id, static_cast<Permits::Verdict>(Take(rest, 1)[0])};
}

LogRequest ParseLogRequest(Bytes rest) {
  const auto offset = LoadBigEndian<uint64_t>(Take(rest, sizeof(uint64_t)));
  return {offset, std::string(rest)};
}

CommandNotice ParseCommand(Bytes command) {
  const auto is_printable = [](char character) { return character >= ' ' && character <= '~'; };
  if (command.size() > kLongestCommand || !std::all_of(command.begin(), command.end(), is_printable)) {
    throw Error("the command is malformed. Use the same version of duckseal as the server");
  }
  return {std::string(command)};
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

nlohmann::json Describe(const stores::TableStatus& status) {
  const stores::Progress& progress = status.progress;
  nlohmann::json table = {
      {"role", status.role}, {"table", status.table}, {"is_chosen", status.is_chosen}, {"done", progress.done}};
  if (!progress.problem.empty()) table["problem"] = progress.problem;
  if (progress.store) {
    table["bytes"] = progress.store->file->Size();
    table["files_read"] = progress.store->files_read;
  }
  return table;
}

nlohmann::json Describe(const stores::ViewsStatus& status) {
  return {{"role", status.role},
          {"is_loading", status.is_loading},
          {"view", status.view},
          {"done", status.done},
          {"bytes", status.bytes},
          {"problem", status.problem},
          {"files_read", status.files_read}};
}

nlohmann::json Describe(const Fault& fault) {
  return {{"role", fault.role}, {"name", fault.name}, {"problem", fault.problem}};
}

nlohmann::json Describe(const Permits::Request& call) {
  return {{"id", call.id}, {"user", call.user.name}, {"role", call.user.role}, {"query", call.query}};
}

nlohmann::json Describe(const AgreementStatus& status) {
  return {{"id", status.id}, {"waiting_for", status.waiting_for}, {"is_served", status.is_served}};
}

template <class Item>
nlohmann::json DescribeAll(const std::vector<Item>& items) {
  nlohmann::json list = nlohmann::json::array();
  for (const Item& item : items) list.push_back(Describe(item));
  return list;
}

nlohmann::json Describe(const Health& health) {
  nlohmann::json json = {{"state", health.state},
                         {"party", health.party},
                         {"agreements", DescribeAll(health.agreements)},
                         {"dataset_id", health.seen.dataset_id},
                         {"dataset", health.seen.dataset.number},
                         {"policy", health.seen.policy.number},
                         {"policy_hash", health.seen.policy.digest},
                         {"is_whole", health.is_whole},
                         {"is_narrowed", health.is_narrowed},
                         {"is_draining", health.is_draining},
                         {"has_other_service", health.has_other_service},
                         {"restrictions", health.restrictions},
                         {"lock", health.lock},
                         {"record_digest", health.record_digest},
                         {"run", health.run},
                         {"connections", health.connections},
                         {"statements", health.statements},
                         {"bytes_decrypted", health.bytes_decrypted},
                         {"views", DescribeAll(health.views)},
                         {"faults", DescribeAll(health.faults)}};
  if (health.reached) json["reached"] = *health.reached;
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

}  // namespace

UnlockRequest ParseUnlock(Bytes body) {
  UnlockRequest unlock;
  Bytes rest = unlock.body = body;
  unlock.policy = Policy::Parse(Take(rest, rest.find('\0')));
  Take(rest, 1);
  unlock.audit_key = Share(Secret(Take(rest, kKeySize)));
  unlock.store_secret = Share(Secret(Take(rest, kKeySize)));
  const auto size = LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t)));
  unlock.keys = UnpackKeys(Take(rest, size));
  if (!rest.empty()) unlock.pseudonym_key = Share(Secret(Take(rest, kKeySize)));
  return unlock;
}

OwnerRequest ParseOwnerRequest(const std::string& version, char type, Bytes body) {
  if (type == 'L') return LockRequest{body.size() == kIdSize ? Hex(body) : Hex(RandomBytes(kIdSize))};
  if (version != std::to_string(kOwnerVersion)) {
    throw Error("this server speaks version " + std::to_string(kOwnerVersion) + " of the owner's protocol, not " +
                Quoted(version) + ". Use the same release of duckseal as the operator");
  }
  if (type == 'S') return StatusRequest{};
  if (type == 'W') return WatchRequest{std::string(body.substr(0, kIdSize))};
  if (type == 'N') return RecordRequest{};
  if (type == 'T') return ParseTakeAway(body);
  if (type == 'D') return CatalogRequest{};
  if (type == 'X') return CancelRequest{LoadBigEndian<int32_t>(Take(body, sizeof(int32_t)))};
  if (type == 'P') return ParsePermitAnswer(body);
  if (type == 'G') return ParseLogRequest(body);
  if (type == 'M') return ParseCommand(body);
  if (type == 'R') return ParseRenewal(body);
  if (type != 'U') throw Error("this server does not know that request. Ask the operator to upgrade duckseal");
  return ParseUnlock(body);
}

std::string OwnerAnswer::Body() const {
  const nlohmann::json details = {{"version", kOwnerVersion},
                                  {"warnings", warnings},
                                  {"health", Describe(health)},
                                  {"resident", DescribeAll(resident)},
                                  {"queries", DescribeAll(queries)},
                                  {"calls", DescribeAll(calls)},
                                  {"challenge", challenge},
                                  {"stored_catalog", stored_catalog},
                                  {"record", record},
                                  {"users", users},
                                  {"log_files", log_files},
                                  {"log_piece", Base64(log_piece)}};
  return outcome + '\0' + details.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace duckseal::custody

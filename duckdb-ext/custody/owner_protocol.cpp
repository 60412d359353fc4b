#include "custody/owner_protocol.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "keys/key_file.hpp"

namespace duckseal::custody {
namespace {

constexpr int kVersion = 2;
constexpr size_t kAuditKeySize = 32;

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
  release.audit_key = Share(Secret(Take(rest, kAuditKeySize)));
  const auto size = LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t)));
  release.keys = ParseKeyFile(Take(rest, size));
  return release;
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

}  // namespace

OwnerRequest ParseOwnerRequest(const std::string& version, char type, Bytes body) {
  if (type == 'L') return LockRequest{};
  // The two versions differ only in the answer, whose end a client of the first does not read.
  if (version != "1" && version != std::to_string(kVersion)) {
    throw Error("this server speaks the owner's protocol up to version " + std::to_string(kVersion) + ", not " +
                Quoted(version) + ". Ask the operator to upgrade duckseal");
  }
  if (type == 'S') return StatusRequest{};
  if (type != 'U') throw Error("this server does not know that request. Ask the operator to upgrade duckseal");
  return ParseRelease(body);
}

std::string OwnerAnswer(Bytes outcome, const std::vector<std::string>& warnings,
                        const std::vector<TableStatus>& resident) {
  nlohmann::json tables = nlohmann::json::array();
  for (const TableStatus& status : resident) tables.push_back(Describe(status));
  const nlohmann::json details = {{"version", kVersion}, {"warnings", warnings}, {"resident", tables}};
  return std::string(outcome) + '\0' + details.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace duckseal::custody

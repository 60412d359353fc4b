#pragma once

// The owner's requests and their answers, without the framing. docs/reference/formats.md describes them.

#include <string>
#include <variant>
#include <vector>

#include "server/custody/custodian.hpp"

namespace duckseal::custody {

/// The startup parameter that marks the owner's connection. Its value is the version of the protocol.
constexpr const char* kOwnerParameter = "duckseal_owner";

constexpr int kOwnerVersion = 6;

struct LockRequest {
  std::string id;
};
struct StatusRequest {};
/// A status that waits until there is news, and has a challenge.
struct WatchRequest {
  /// An owner's service names itself, to become the one that looks after the server.
  std::string service;
};
struct RecordRequest {};
struct TakeAwayRequest {
  std::optional<Restriction> restriction;
  std::optional<RecordUpdate> update;
};
struct CatalogRequest {};
struct CancelRequest {
  int32_t id = 0;
};
struct Renewal {
  std::string challenge;
  Lease::Terms terms;
  /// For the instance's TLS key, as PEM.
  std::string certificate;
};
struct PermitAnswer {
  uint64_t id = 0;
  Permits::Verdict verdict = Permits::Verdict::kNotNow;
};
/// For a piece of a file in the party's audit folder, or without a name for the list of those.
struct LogRequest {
  uint64_t offset = 0;
  std::string file;
};
/// For the audit log: what its sender has just done in their folder, such as "remove-user ana".
struct CommandNotice {
  std::string command;
};
using OwnerRequest =
    std::variant<LockRequest, StatusRequest, WatchRequest, CatalogRequest, CancelRequest, Renewal, PermitAnswer,
                 RecordRequest, TakeAwayRequest, UnlockRequest, LogRequest, CommandNotice>;

/// A lock is the same in every version, so that any release can lock any server.
OwnerRequest ParseOwnerRequest(const std::string& version, char type, Bytes body);
UnlockRequest ParseUnlock(Bytes body);

/// To a request that was carried out.
struct OwnerAnswer {
  std::string outcome;
  std::vector<std::string> warnings;
  Health health;
  std::vector<stores::TableStatus> resident;
  std::vector<RunningQuery> queries;
  std::vector<Permits::Request> calls;
  std::string challenge;
  std::string stored_catalog;
  std::string record;
  std::map<std::string, std::string> users;
  std::vector<std::string> log_files;
  std::string log_piece;

  std::string Body() const;
};

}  // namespace duckseal::custody

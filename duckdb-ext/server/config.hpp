#pragma once

#include <string>

#include "server/custody/custodian.hpp"
#include "server/pgwire/session.hpp"

namespace duckseal::server {

/// What the operator chose: server.json. It is a trusted file, so it is part of the measurement.
struct Config {
  struct Party {
    /// Empty for the only owner of a server.
    std::string name;
    /// As PEM.
    std::string certificate;
    std::string dataset_folder;
  };

  std::string host;
  uint16_t port = 0;
  std::vector<Party> parties;
  /// Only `duckseal owner preview` sets it, for a server whose parties are all one person.
  bool is_preview = false;
  std::string audit_folder;
  /// Where the launcher leaves the gateway's ticket.
  std::string ticket_folder;
  Machine::Size machine;
  /// Of the whole server.
  custody::Capacity capacity;
  postgres::TimeLimits time_limits;
  /// For each party.
  size_t owner_threads = 0;
  /// With EDMM: how much of the heap to add to the enclave in the background, so that queries need not grow it.
  uint64_t heap_to_commit = 0;
  /// Without EDMM: the size of the enclave, whose pages keep their contents when they are unmapped.
  uint64_t memory_to_scrub = 0;

  static Config Parse(Bytes json);
  /// Takes IP:PORT. The host decides which connections arrive in any case, so replicas' addresses are not measured.
  void MoveTo(const std::string& address);

  /// Empty for a server with one owner, which has no agreements.
  std::vector<std::string> PartyNames() const;
  /// A party's share, or without a name that of the agreements or the only owner. No party can take another's.
  custody::Capacity CapacityOf(const Party& party) const;
  std::string AuditFolderOf(const Party& party) const;

  bool NeedsGateway() const;
  /// Takes the gateway's port, which may be null. The host gets to choose a number, and no other part of the path.
  std::string TicketPath(const char* gateway_port) const;
};

}  // namespace duckseal::server

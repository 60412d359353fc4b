#pragma once

#include <string>

#include "server/custody/custodian.hpp"
#include "server/pgwire/session.hpp"

namespace duckseal::server {

/// What the operator chose: server.json. It is a trusted file, so it is part of the measurement.
struct Config {
  std::string host;
  uint16_t port = 0;
  /// The owner's certificate, as PEM.
  std::string owner;
  std::string audit_folder;
  Machine::Size machine;
  custody::Capacity capacity;
  postgres::TimeLimits time_limits;
  size_t owner_threads = 0;
  /// With EDMM: how much of the heap to add to the enclave in the background, so that queries need not grow it.
  uint64_t heap_to_commit = 0;
  /// Without EDMM: the size of the enclave, whose pages keep their contents when they are unmapped.
  uint64_t memory_to_scrub = 0;

  static Config Parse(Bytes json);
  /// Takes IP:PORT. The host decides which connections arrive in any case, so replicas' addresses are not measured.
  void MoveTo(const std::string& address);

  bool IsInBucket() const;
  /// Takes the gateway's port, which may be null. The host gets to choose a number, and no other part of the path.
  std::string TicketPath(const char* gateway_port) const;
};

}  // namespace duckseal::server

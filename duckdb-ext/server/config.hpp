#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "base/bytes.hpp"

namespace duckseal::server {

/// What the operator chose. It is a trusted file, so it is part of the measurement.
struct Config {
  std::string host;
  uint16_t port = 0;
  /// The owner's certificate, as PEM.
  std::string owner;
  std::string dataset;
  std::string spill;
  std::string audit;
  size_t max_roles = 0;
  size_t max_connections = 0;
  /// For handshakes, cancel requests and the owner, when analysts have taken all their connections.
  size_t spare_connections = 0;
  std::chrono::seconds idle_time{};
  std::chrono::seconds query_time{};
  size_t role_threads = 0;
  size_t role_async_threads = 0;
  uint64_t role_memory = 0;

  static Config Parse(Bytes json);
};

/// What the owner sends with the keys.
struct Policy {
  struct Role {
    std::set<std::string> tables;
    std::set<std::string> keys;
  };

  struct User {
    std::string name;
    std::string role;

    bool operator==(const User& other) const { return name == other.name && role == other.role; }
  };

  uint64_t revision = 0;
  /// Of the roles, users and resident tables.
  std::string digest;
  std::string catalog_digest;
  std::map<std::string, Role> roles;
  /// By the SHA-256 of the certificate.
  std::map<std::string, User> users;
  std::set<std::string> resident;

  static Policy Parse(Bytes json);
};

}  // namespace duckseal::server

#pragma once

#include <memory>
#include <string>

#include "server/config.hpp"
#include "sql/api.hpp"

namespace duckseal::server {

/// The part of a dataset, and of the owner's keys, that one role gets.
struct Grant {
  Catalog catalog;
  KeySet keys;
  std::set<std::string> resident;

  Grant(const Catalog& whole, const KeySet& all_keys, const Policy& policy, const std::string& role);

  /// Changes whenever what the role can read does.
  std::string Digest() const;
};

/// A DuckDB instance of its own, with its own key ring, caches and memory, which reads the grant's files and no others.
class Role {
 public:
  Role(const Config& config, Grant grant);

  cxx::Connection Connect();
  const std::string& Digest() const { return digest_; }

 private:
  std::string digest_;
  cxx::Environment environment_;
  cxx::Instance instance_;
};

}  // namespace duckseal::server

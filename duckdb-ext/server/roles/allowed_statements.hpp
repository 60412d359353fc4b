#pragma once

#include <string>

#include "engine/api.hpp"

namespace duckseal::roles {

struct AllowedStatement {
  cxx::SqlStatement statement;
  /// Its first words, such as "SELECT" or "CREATE TABLE".
  std::string command;
};

/// Parses one statement. Allows the kinds that are known to be safe, and throws for the rest. What an allowed statement
/// can reach is limited separately: by the read-only database, the list of functions and the file system.
AllowedStatement ParseAllowed(cxx::Connection& connection, const std::string& sql);

}  // namespace duckseal::roles

#pragma once

#include <string>

#include "sql/api.hpp"

namespace duckseal::roles {

struct Admitted {
  cxx::SqlStatement statement;
  /// Its first words, such as "SELECT" or "CREATE TABLE".
  std::string command;
};

/// Parses one statement. Allows the kinds that are known to be safe, and throws for the rest. What an allowed statement
/// can reach is limited separately: by the read-only database, the list of functions and the file system.
Admitted Admit(cxx::Connection& connection, const std::string& sql);

}  // namespace duckseal::roles

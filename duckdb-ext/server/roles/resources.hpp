#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/private_database.hpp"

namespace duckseal::roles {

/// What the operator gives the roles.
struct Resources {
  std::string dataset_folder;
  std::string spill_folder;
  /// Right below that.
  std::string store_folder;
  Machine* machine = nullptr;
  /// Of the database that has loaded the extension.
  DatabaseState* host_state = nullptr;
  /// For each role: the operator's, or else a share of the disk. Nothing if the disk's free space is not known.
  std::optional<uint64_t> spill_limit;
  /// For all stores together, if the operator has set one.
  std::optional<uint64_t> store_limit;
  /// These describe a role's tables to clients. The first prepares a new database, and returns the functions that it
  /// added. The second fills the schemas that the connection uses.
  std::function<FunctionNames(cxx::Connection&)> add_pg_catalog_functions;
  std::function<void(cxx::Connection&)> add_pg_catalog;
  /// For the databases that evaluate its views and approved queries.
  std::function<void(cxx::Connection&)> add_meaning;

  /// A role's share while as many are busy as were planned for.
  uint64_t MemoryOfOneRole() const { return machine->ItsSize().memory / machine->ItsSize().roles; }
};

}  // namespace duckseal::roles

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "resident/store.hpp"
#include "roles/grant.hpp"
#include "sql/api.hpp"

namespace duckseal::roles {

/// What the operator gives each role.
struct Resources {
  std::string dataset_folder;
  std::string spill_folder;
  size_t threads = 0;
  size_t async_threads = 0;
  uint64_t memory = 0;
  /// Without it, 90% of what the spill folder's disk has free.
  std::optional<uint64_t> spill_limit;
  /// Describes a new instance's tables to clients. Returns the functions that it added.
  std::function<FunctionNames(cxx::Connection&, Compatibility)> add_catalog;
};

/// The instance in which a role's queries run. It reads the grant's files, or stores made from them, and nothing else.
class RoleInstance {
 public:
  RoleInstance(const Resources& resources, Grant grant);

  cxx::Connection Connect();
  Compatibility ItsCompatibility() const { return compatibility_; }
  /// Throws if the heap is so full that what a statement keeps could leave other roles' queries without memory.
  void RequireSpareHeap() const;

  /// Queries that are bound from now on read that table from the store. Returns false, and does nothing, for a store
  /// with other contents than the grant's.
  bool SwitchTo(const resident::Store& store);

 private:
  class Sources;

  OwnInstance instance_;
  std::shared_ptr<Sources> sources_;
  const uint64_t spare_heap_;
  const Compatibility compatibility_;
};

}  // namespace duckseal::roles

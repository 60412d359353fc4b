#pragma once

#include <optional>
#include <string>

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
};

/// A DuckDB instance of its own, with its own key ring, caches and memory, which reads the grant's files and no others.
class RoleInstance {
 public:
  RoleInstance(const Resources& resources, Grant grant);

  cxx::Connection Connect();
  /// Throws if the heap is so full that what a statement keeps could leave other roles' queries without memory.
  void RequireSpareHeap() const;

 private:
  cxx::Environment environment_;
  cxx::Instance instance_;
  const uint64_t spare_heap_;
};

}  // namespace duckseal::roles

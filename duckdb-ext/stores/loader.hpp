#pragma once

#include <memory>
#include <string>

#include "stores/job_database.hpp"
#include "stores/store_keys.hpp"

namespace duckseal::stores {

/// A table to load, as one reader sees it.
struct TableJob {
  TableJob(std::shared_ptr<const Catalog> its_catalog, std::shared_ptr<const KeySet> its_keys, std::string its_table,
           StoreKeys its_store_keys, bool was_chosen);

  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<const KeySet> keys;
  std::string table;
  StoreKeys store_keys;
  /// Whether the server has chosen it, and nobody has asked for it.
  bool is_chosen;
  /// Shared, since it lists every file, and a job is copied.
  std::shared_ptr<const Contents> contents;
};

/// The latest store in the folder that is of the table as it is, or as it was before some appends. Null if there is
/// none.
std::shared_ptr<const Store> Reopen(const TableJob& job, StoreFolder& folder);

/// Reads only the files that no earlier store has, be that `earlier`, which may be null, or one in the folder. Nothing
/// is left on the disk if it throws.
std::shared_ptr<const Store> Load(const TableJob& job, std::shared_ptr<const Store> earlier,
                                  const JobResources& resources, const OnProgress& on_progress);

}  // namespace duckseal::stores

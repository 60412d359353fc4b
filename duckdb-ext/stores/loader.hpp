#pragma once

#include <memory>
#include <string>

#include "stores/job_database.hpp"

namespace duckseal::stores {

/// A table to load, as one reader sees it.
struct TableJob {
  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<const KeySet> keys;
  std::string table;
};

/// If the job extends `earlier`, which may be null, only the new files are read. Nothing is left on the disk if it
/// throws.
std::shared_ptr<const Store> Load(const TableJob& job, const Store* earlier, const JobResources& resources,
                                  const OnProgress& on_progress);

}  // namespace duckseal::stores

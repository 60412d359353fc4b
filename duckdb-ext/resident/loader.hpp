#pragma once

#include <memory>
#include <string>

#include "resident/workshop.hpp"

namespace duckseal::resident {

/// A table to load, as one reader sees it.
struct Job {
  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<const KeySet> keys;
  std::string table;
};

/// If the job extends `earlier`, which may be null, only the new files are read. Nothing is left on the disk if it
/// throws.
std::shared_ptr<const Store> Load(const Job& job, const Store* earlier, const Workplace& place,
                                  const OnProgress& on_progress);

}  // namespace duckseal::resident

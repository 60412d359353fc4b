#pragma once

#include <functional>
#include <memory>
#include <string>

#include "instance/instance.hpp"
#include "resident/store.hpp"

namespace duckseal::resident {

/// A table to load, as one reader sees it.
struct Job {
  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<const KeySet> keys;
  std::string table;
};

struct Workplace {
  std::string dataset_folder;
  std::string spill_folder;
  size_t threads = 0;
  uint64_t memory = 0;
};

/// Gets the share that is done, many times a second, and throws to stop the load.
using OnProgress = std::function<void(double)>;

/// The part of a reader's memory limit that a load takes besides.
uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads);

/// Loads in an instance of its own, where no user's SQL runs and a failure harms nothing. If the job extends
/// `earlier`, which may be null, only the new files are read. Nothing is left on the disk if it throws.
std::shared_ptr<const Store> Load(const Job& job, const Store* earlier, const Workplace& place,
                                  const OnProgress& on_progress);

/// What to tell the user of a load that has failed.
std::string ReasonOf(const std::exception& failure);

}  // namespace duckseal::resident

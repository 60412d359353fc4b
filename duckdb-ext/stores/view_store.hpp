#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/dataset/unreadable_files.hpp"
#include "stores/store.hpp"

namespace duckseal::stores {

/// The rows of a view, or why it has none.
struct ViewStore {
  StoreFile store;
  uint64_t rows = 0;
  /// Otherwise the rows of each append are sorted among themselves.
  bool is_sorted = true;
  /// How many files this process read for it. The rest came from an earlier store.
  size_t files_read = 0;
  /// It may quote hidden data.
  std::string problem;
  /// Set if a file beneath the view is the cause.
  std::optional<UnreadableFile> unreadable;

  bool IsLoaded() const { return store.file != nullptr && !store.file->IsDamaged(); }
};

/// By the view's name.
using ViewStores = std::map<std::string, ViewStore>;

}  // namespace duckseal::stores

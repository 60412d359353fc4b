#pragma once

// What the files of a kept store say of themselves in the clear. It serves to find and to remove them. Nothing that is
// served depends on it. docs/reference/formats.md describes the files.

#include <map>
#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal {

/// By a table's tag: the latest revision that erased rows of it, or gave it new data keys.
using PurgesByTag = std::map<std::string, uint64_t>;

/// In place of the table's name.
std::string TableTag(const std::string& dataset_id, const std::string& table);
PurgesByTag ByTag(const std::string& dataset_id, const std::map<std::string, uint64_t>& purges);

struct StoreLabel {
  /// Tags, in hex. The first is that of a dataset under one owner, and the second that of a table or view as one reader
  /// has it, whatever its rows are.
  std::string realm;
  std::string subject;
  /// The dataset's, when it was built.
  uint64_t revision = 0;
  /// Of each table that it has rows of.
  PurgesByTag purges;
  /// The files of its blocks, with their sizes.
  std::map<std::string, uint64_t> parts;
  /// Seconds by the host's clock: when it was finished, or when its builder last gave a sign of life.
  int64_t time = 0;

  bool IsFromBefore(const PurgesByTag& latest) const;

  /// With its length before it. The time has a fixed width, so that a label can be written over itself.
  std::string Serialize() const;
  /// Nothing if the file does not begin with one. It throws if the file cannot be read.
  static std::optional<StoreLabel> Read(const std::string& path);
};

}  // namespace duckseal

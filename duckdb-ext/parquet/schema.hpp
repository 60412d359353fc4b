#pragma once

#include <string>
#include <vector>

#include "parquet/thrift.hpp"

namespace duckseal::parquet {

/// A column as Parquet stores it: one leaf of the schema tree.
struct Leaf {
  std::vector<std::string> path;
  uint64_t physical_type = 0;
  bool has_definition_levels = false;
  bool has_repetition_levels = false;

  /// The path with dots.
  std::string Name() const;
};

std::vector<Leaf> LeavesOf(const thrift::Struct& file_metadata);

}  // namespace duckseal::parquet

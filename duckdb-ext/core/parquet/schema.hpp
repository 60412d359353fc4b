#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/parquet/thrift.hpp"

namespace duckseal::parquet {

/// A column as Parquet stores it: one leaf of the schema tree.
struct Leaf {
  std::vector<std::string> path;
  uint64_t physical_type = 0;
  /// Its place in the schema's list.
  size_t element = 0;
  bool has_definition_levels = false;
  bool has_repetition_levels = false;
  bool is_float = false;
  /// Bytes, or an integer without a sign.
  bool is_unsigned = false;

  /// The path with dots.
  std::string Name() const;
};

std::vector<Leaf> LeavesOf(const thrift::Struct& file_metadata);

/// By the name of a top-level column in lower case, whether its timestamps have a time zone.
using Zones = std::map<std::string, bool>;
/// Labels the timestamps so. Their numbers stay, so those without a zone count as UTC.
void SetZones(thrift::Struct& file_metadata, const Zones& zones);

}  // namespace duckseal::parquet

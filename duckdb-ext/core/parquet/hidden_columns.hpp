#pragma once

#include <set>
#include <string>
#include <vector>

namespace duckseal::parquet {

/// The names that lead to a column or a part of it, in lower case. A list adds none, and a map "key" or "value".
using Field = std::vector<std::string>;

/// Columns and fields that a reader must not know of, each with all that is inside it.
struct HiddenColumns {
  /// The dotted paths that keys are given to, in lower case. They hold wherever a file spells them so.
  std::set<std::string> paths;
  /// What those paths mean in the table. They hold whatever a file calls the inner levels of its lists and maps.
  std::set<Field> fields;
};

}  // namespace duckseal::parquet

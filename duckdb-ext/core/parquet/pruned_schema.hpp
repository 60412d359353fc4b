#pragma once

#include <vector>

#include "core/parquet/hidden_columns.hpp"
#include "core/parquet/schema.hpp"

namespace duckseal::parquet {

/// A schema needs a column, so this one stands in when all are hidden.
Leaf PlaceholderLeaf();

/// A file's schema without what is hidden. A group that loses all its leaves goes too, and so does a map that loses its
/// key or its value. Each remaining leaf has its own levels, so its pages read as before.
class PrunedSchema {
 public:
  PrunedSchema(const thrift::Struct& file_metadata, const HiddenColumns& hidden);

  /// By the leaf's ordinal in the file.
  bool Keeps(size_t leaf) const { return is_kept_.at(leaf); }
  /// Replaces the schema and the column orders. The row groups are the caller's business.
  void ApplyTo(thrift::Struct& file_metadata) const;

 private:
  std::vector<thrift::Struct> elements_;
  std::vector<bool> is_kept_;
};

}  // namespace duckseal::parquet

#pragma once

// Which files and rows of a table a query reads, when it is not all of the latest revision.

#include <optional>
#include <string>
#include <vector>

#include "core/dataset/catalog.hpp"
#include "core/parquet/row_range.hpp"

namespace duckseal {

/// One of `count` parts of a table. Together they have each row once.
struct Shard {
  std::string table;
  uint32_t index = 0;
  uint32_t count = 1;

  /// Takes "lineitem 3/8".
  static std::optional<Shard> Parse(std::string_view text);
  /// Its rows, of a table that has so many.
  parquet::RowRange ShareOf(uint64_t rows) const;
};

struct FilePart {
  std::string path;
  parquet::RowRange rows;
};

/// The shard's share of the files that the table had at `revision`, which is not before its `since`. Parts without
/// rows are added where it takes them to give the table its columns.
std::vector<FilePart> SelectFiles(const Catalog::Table& table, uint64_t revision, const Shard& shard);

}  // namespace duckseal

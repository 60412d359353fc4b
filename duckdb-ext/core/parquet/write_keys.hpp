#pragma once

#include <string>
#include <vector>

#include "core/parquet/schema.hpp"

namespace duckseal::parquet {

/// Which master key protects what in a new file. A column without a key of its own gets the footer key.
struct WriteKeys {
  struct Column {
    /// A column, or a dotted path into a nested one. It covers everything below it.
    std::string name;
    std::string key_id;
  };

  std::string footer;
  std::vector<Column> columns;

  /// Parses `footer_key; key: column, column; key: column`. A name may be put in double quotes, as in SQL.
  static WriteKeys Parse(std::string_view text);

  /// The key id of each leaf, or an empty string for the footer key. Throws for a column that is not among them.
  std::vector<std::string> Assign(const std::vector<Leaf>& leaves) const;
};

}  // namespace duckseal::parquet

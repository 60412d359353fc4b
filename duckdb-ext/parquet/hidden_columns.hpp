#pragma once

#include <set>
#include <string>

#include "base/text.hpp"

namespace duckseal::parquet {

/// Top-level columns that a reader must not know of. Case does not matter, as in DuckDB.
class HiddenColumns {
 public:
  /// A column, or the dotted path of a field, which hides the whole column.
  void Add(std::string_view path) { paths_.insert(Lower(path)); }

  bool Has(std::string_view column) const {
    const std::string name = Lower(column);
    const auto field = paths_.lower_bound(name + ".");
    return paths_.count(name) > 0 || (field != paths_.end() && StartsWith(*field, name + "."));
  }

  const std::set<std::string>& Paths() const { return paths_; }

 private:
  std::set<std::string> paths_;
};

}  // namespace duckseal::parquet

#pragma once

#include <map>
#include <string>

#include "core/dataset/catalog.hpp"

namespace duckseal::stores {

/// What one reader can see of a table. It decides whether a store that was loaded before may serve, so it covers all
/// that decides access: two readers with equal contents get the same values from the Parquet files.
class Contents {
 public:
  Contents(const Catalog& catalog, const std::string& table);

  /// Equal for equal contents.
  const std::string& Digest() const { return digest_; }
  /// Whether these are `earlier` with more files or columns, or the same.
  bool Extends(const Contents& earlier) const;
  bool HasFile(const std::string& path) const { return files_.count(path) > 0; }

 private:
  /// The dataset, the table, its partitions and its hidden columns.
  std::string origin_;
  std::vector<std::string> columns_;
  /// By path: the file's identity, and which of its columns the reader has no key for.
  std::map<std::string, std::string> files_;
  std::string digest_;
};

}  // namespace duckseal::stores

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
  /// What stays the same while rows and columns come and go, until rows are erased.
  const std::string& Origin() const { return origin_; }
  /// Whether a store of `earlier` is worth changing into one of these.
  bool Follows(const Contents& earlier) const;
  /// Whether both have that file, and see the same of it.
  bool SharesFile(const Contents& other, const std::string& path) const;

 private:
  struct File {
    /// Its identity, and which of its columns the reader has no key for.
    std::string state;
    uint64_t rows = 0;
  };

  std::string origin_;
  /// Each with its type.
  std::vector<std::string> columns_;
  std::map<std::string, File> files_;
  std::string digest_;
};

/// A catalog with one table, and of that only the files that are wanted.
template <class IsWanted>
std::shared_ptr<const Catalog> WithFiles(const Catalog& catalog, const std::string& table, const IsWanted& is_wanted) {
  auto part = std::make_shared<Catalog>();
  std::tie(part->id, part->revision, part->digest) = std::tie(catalog.id, catalog.revision, catalog.digest);
  auto& files = (part->tables[table] = catalog.tables.at(table)).files;
  for (auto file = files.begin(); file != files.end();) {
    file = is_wanted(file->first, file->second) ? std::next(file) : files.erase(file);
  }
  return part;
}

/// The table as it was at that revision, if nothing but appends have come since.
inline std::shared_ptr<const Catalog> AsOf(uint64_t revision, const Catalog& catalog, const std::string& table) {
  return WithFiles(catalog, table,
                   [&](const std::string&, const Catalog::File& file) { return file.came <= revision; });
}

}  // namespace duckseal::stores

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "dataset/catalog.hpp"

namespace duckseal {

/// The datasets that one DuckDB instance has open.
///
/// Their tables are read through `duckseal://<dataset id>/<table>/<file>`. These URLs are listed from the catalog, so
/// what the host adds to a folder, or hides from its listing, has no effect.
class Datasets {
 public:
  struct Located {
    std::shared_ptr<const Catalog> catalog;
    const Catalog::Table* table = nullptr;
    const Catalog::File* file = nullptr;
    std::string host_path;
  };

  struct Open {
    std::string folder;
    std::shared_ptr<const Catalog> catalog;
  };

  static bool IsUrl(std::string_view path);
  /// How the URLs of all its tables begin.
  static std::string UrlOf(const Catalog& catalog);
  /// The query behind a table's view.
  static std::string TableQuery(const Catalog& catalog, const std::string& table);
  /// The call of read_parquet in that query.
  static std::string TableScan(const Catalog& catalog, const std::string& table);

  /// Replaces an earlier revision from the same folder. Returns the other datasets that are open.
  std::vector<Open> Add(std::string folder, std::shared_ptr<const Catalog> catalog);

  /// The files of a table's URL, or a file's own URL.
  std::vector<std::string> List(const std::string& url) const;
  Located Locate(const std::string& url) const;

 private:
  struct Address {
    Open dataset;
    const Catalog::Table* table;
    std::string file;
  };

  Address Parse(const std::string& url) const;

  mutable std::mutex mutex_;
  std::map<std::string, Open, std::less<>> open_;
};

}  // namespace duckseal

#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/dataset/selection.hpp"

namespace duckseal {

/// The datasets that one DuckDB database has open.
///
/// Their tables are read through `duckseal://<dataset id>/<table>/<file>`. These URLs are listed from the catalog, so
/// what the host adds to a folder, or hides from its listing, has no effect.
///
/// A server reads several revisions at once. Each is an edition, with `@<number>/` before the table in its URLs, or
/// `@<number>:<first row>:<end row>/` for a part of a file.
class Datasets {
 public:
  struct Located {
    std::shared_ptr<const Catalog> catalog;
    const Catalog::Table* table = nullptr;
    const Catalog::File* file = nullptr;
    std::string host_path;
    /// Where the file is once a change has removed it from its table, for as long as it is kept.
    std::string aside_path;
    parquet::RowRange rows;
    std::string table_name;
    /// Below the table's folder.
    std::string path;
  };

  struct Open {
    std::string folder;
    std::shared_ptr<const Catalog> catalog;
  };

  static bool IsUrl(std::string_view path);
  /// How the URLs of all its tables begin.
  static std::string UrlOf(const Catalog& catalog);
  static std::string FileUrl(const Catalog& catalog, uint64_t edition, const std::string& table,
                             const std::string& path);
  /// The query behind a table's view.
  static std::string TableQuery(const Catalog& catalog, const std::string& table);
  /// The same for an edition, and for some of an edition's files.
  static std::string TableQuery(const Catalog& catalog, const std::string& table, uint64_t edition);
  static std::string TableQuery(const Catalog& catalog, const std::string& table, uint64_t edition,
                                const std::vector<FilePart>& parts);
  /// With one more column, whose SQL may use the scan's own, such as `file_index`.
  static std::string TableQueryWith(const std::string& first_column, const Catalog& catalog, const std::string& table);
  /// The call of read_parquet in a table's query.
  static std::string TableScan(const Catalog& catalog, const std::string& table);

  /// A file's `host_path` and `aside_path`.
  static std::array<std::string, 2> PathsOf(const std::string& folder, const Catalog::Table& table,
                                            const std::string& file);

  /// Replaces an earlier revision from the same folder. Returns the other datasets that are open.
  std::vector<Open> Add(std::string folder, std::shared_ptr<const Catalog> catalog);

  /// Returns the edition's number. It can be read until it is removed.
  uint64_t AddEdition(Open edition);
  void RemoveEdition(uint64_t number);

  /// The files of a table's URL, or a file's own URL.
  std::vector<std::string> List(const std::string& url) const;
  Located Locate(const std::string& url) const;
  /// The catalog and the name of the table that a URL belongs to.
  std::pair<std::shared_ptr<const Catalog>, std::string> TableOf(const std::string& url) const;

 private:
  struct Address {
    Open dataset;
    std::string table_name;
    const Catalog::Table* table;
    std::string file;
    parquet::RowRange rows;
  };

  Address Parse(const std::string& url) const;

  mutable std::mutex mutex_;
  std::map<std::string, Open, std::less<>> open_;
  std::map<uint64_t, Open> editions_;
  uint64_t last_edition_ = 0;
};

}  // namespace duckseal

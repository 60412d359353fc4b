#pragma once

// A dataset's catalog. docs/reference/formats.md describes the stored form.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/dataset/ranges.hpp"
#include "core/parquet/footer.hpp"
#include "core/parquet/hidden_columns.hpp"

namespace duckseal {

constexpr const char* kCatalogName = "_duckseal_catalog";
constexpr uint64_t kLargestCatalog = uint64_t{1} << 30U;

struct Catalog {
  struct File {
    std::string identity;
    std::string aad_prefix;
    parquet::FileKeys keys;
    uint64_t rows = 0;
    /// The revision that added it.
    uint64_t came = 0;
    /// Its place in the stored list of its table's files.
    size_t number = 0;
  };

  struct ColumnRanges {
    /// By each file's number.
    std::vector<Range> of_files;
    /// The column keys that it took to read them.
    std::set<std::string> key_ids;
  };

  struct OrderTerm {
    std::string column;
    /// For `date_trunc`, or empty.
    std::string unit;
  };

  struct Table {
    /// Below the dataset's folder. Only the catalog with which a command tries new files has a whole path or URL.
    std::string folder;
    /// Not stored: in an agreement's catalog, whose table it is, and the folder of that party's dataset.
    std::string party;
    std::string dataset_folder;
    std::vector<std::string> columns;
    /// The SQL type of each column, and of each that is stored in the paths.
    std::map<std::string, std::string> types;
    std::map<std::string, std::string> partition_types;
    /// What the owner says of the table, and of some of its columns.
    std::string comment;
    std::map<std::string, std::string> column_comments;
    /// The key id of each column, or dotted path, that has its own.
    std::map<std::string, std::string> column_keys;
    /// Not stored: what a server's role may not read. These columns and fields are left out of every file, whichever
    /// key that file has them under.
    parquet::HiddenColumns hidden;
    /// The one that the owner has declared.
    std::vector<OrderTerm> order;
    bool union_by_name = false;
    /// The revision that made or last replaced it, which names the folder that it is set aside in.
    uint64_t created = 0;
    /// From this revision on, files have only been appended.
    uint64_t since = 0;
    /// The latest revision that erased rows of it or gave it new data keys. No earlier copy of it may be kept.
    uint64_t purged = 0;
    /// Random, and new whenever it loses files or is purged. Empty until then. The keys of its stores take it.
    std::string salt;
    /// By path below the table's folder.
    std::map<std::string, File> files;
    /// By column. Roles and revisions share them, since they are as large as the rest together.
    std::map<std::string, std::shared_ptr<const ColumnRanges>> ranges;
    /// False if all its files were cataloged before there were ranges.
    bool has_ranges = false;
  };

  std::string id;
  uint64_t revision = 0;
  /// The SHA-256 of the stored catalog.
  std::string digest;
  std::map<std::string, Table> tables;
  /// The `purged` of each table that has one, also of those that have gone since, and the latest of them.
  std::map<std::string, uint64_t> purges;
  uint64_t last_purge = 0;

  /// An empty `pinned_digest` accepts any catalog that the keys authenticate.
  static Catalog Open(Bytes stored, const KeySet& keys, Bytes pinned_digest);
};

/// Throws for one that this release does not know.
int CatalogVersion(Bytes stored);
KeyMaterial CatalogKeyMaterial(Bytes stored);
/// Returns the catalog's JSON, as it was stored.
std::string UnsealCatalog(Bytes stored, const KeySet& keys);
std::string SealCatalog(Bytes json, const std::string& master_id, const KeySet& keys, KeyWrapper& wrapper);

}  // namespace duckseal

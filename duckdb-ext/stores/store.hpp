#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/scratch/scratch_file.hpp"
#include "core/scratch/store_files.hpp"
#include "stores/contents.hpp"

namespace duckseal::stores {

/// One table as a DuckDB database file of encrypted blocks. It never changes, so several databases can read it at once.
struct StoreFile {
  StoreFile() = default;
  /// `own_column` is one that the store has besides the table's, if it is not empty.
  StoreFile(std::string its_table, std::shared_ptr<ScratchFile> its_file, std::string its_own_column = "");

  std::string table;
  /// No other store that a database has open has the same.
  std::string name;
  std::shared_ptr<ScratchFile> file;
  std::string own_column;

  std::string Path() const { return kStoreFolder + name; }
  std::string RelationIn(const std::string& database) const;
  /// The query of the table.
  std::string QueryIn(const std::string& database) const;
  /// Lets a database open the file, and returns the statement that attaches it as `database`, out of sight of
  /// catalog queries. It takes the place of any other that is attached under that name in one step.
  std::string Offer(StoreFiles& files, const std::string& database, bool is_writable = false) const;
};

/// That of a resident table.
struct Store : StoreFile {
  Contents contents;
  /// The dataset's, when it was built.
  uint64_t revision = 0;
  /// By path: the number that a file's rows have in the store's own column.
  std::map<std::string, uint32_t> numbers;
  /// How many of the table's files this process read for it. The rest came from an earlier store.
  size_t files_read = 0;
};

}  // namespace duckseal::stores

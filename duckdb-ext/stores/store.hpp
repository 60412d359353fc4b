#pragma once

#include <memory>
#include <string>

#include "core/scratch/scratch_file.hpp"
#include "core/scratch/store_files.hpp"
#include "stores/contents.hpp"

namespace duckseal::stores {

/// One table as a DuckDB database file in scratch space. It never changes, so several databases can read it at once.
struct StoreFile {
  std::string table;
  /// No other store that a database has open has the same.
  std::string name;
  std::shared_ptr<ScratchFile> file;

  std::string Path() const { return kStoreFolder + name; }
  std::string RelationIn(const std::string& database) const;
  /// Lets a database open the file, and returns the statement that attaches it as `database`, out of sight of
  /// catalog queries. It takes the place of any other that is attached under that name in one step.
  std::string Offer(StoreFiles& files, const std::string& database, bool is_writable = false) const;
};

/// That of a resident table.
struct Store : StoreFile {
  Contents contents;
  /// How many of the table's files were read for it. The rest came from an earlier store.
  size_t files_read = 0;
};

}  // namespace duckseal::stores

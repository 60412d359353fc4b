#include "stores/store.hpp"

#include "core/base/text.hpp"

namespace duckseal::stores {

std::string StoreFile::RelationIn(const std::string& database) const { return database + ".main." + SqlName(table); }

std::string StoreFile::Offer(StoreFiles& files, const std::string& database, bool is_writable) const {
  files.Add(Path(), {file, is_writable, "resident table " + table});
  // The file does not outlive the process, so it needs no log, and no other version of DuckDB will read it.
  const std::string mode = is_writable ? "RECOVERY_MODE 'no_wal_writes', STORAGE_VERSION 'latest'" : "READ_ONLY";
  return "ATTACH OR REPLACE " + SqlString(Path()) + " AS " + database + " (TYPE duckdb, HIDDEN true, " + mode + ");";
}

}  // namespace duckseal::stores

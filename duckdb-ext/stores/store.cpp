#include "stores/store.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::stores {

StoreFile::StoreFile(std::string its_table, std::shared_ptr<ScratchFile> its_file, std::string its_own_column)
    : table(std::move(its_table)),
      name("resident_" + Hex(RandomBytes(8))),
      file(std::move(its_file)),
      own_column(std::move(its_own_column)) {}

std::string StoreFile::QueryIn(const std::string& database) const {
  return (own_column.empty() ? "FROM " : "SELECT * EXCLUDE (" + SqlName(own_column) + ") FROM ") + RelationIn(database);
}

std::string StoreFile::RelationIn(const std::string& database) const { return database + ".main." + SqlName(table); }

std::string StoreFile::Offer(StoreFiles& files, const std::string& database, bool is_writable) const {
  files.Add(Path(), {file, is_writable, "the store of " + table});
  // A file that is not finished is thrown away, so it needs no log. No other version of DuckDB has its key.
  const std::string mode = is_writable ? "RECOVERY_MODE 'no_wal_writes', STORAGE_VERSION 'latest'" : "READ_ONLY";
  return "ATTACH OR REPLACE " + SqlString(Path()) + " AS " + database + " (TYPE duckdb, HIDDEN true, " + mode + ");";
}

}  // namespace duckseal::stores

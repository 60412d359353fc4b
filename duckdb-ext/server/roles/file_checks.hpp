#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/hooks.hpp"

namespace duckseal::roles {

/// Finds out whether a database can read a catalog's files. What fails is noted in the database's `unreadable`, as it
/// is when a query meets it.
class FileChecks {
 public:
  struct File {
    std::string table;
    std::string path;
  };

  /// The database has `catalog` as that edition.
  FileChecks(DatabaseState& state, std::string folder, const Catalog& catalog, uint64_t edition)
      : state_(state), folder_(std::move(folder)), catalog_(catalog), edition_(edition) {}

  /// Opens each, which authenticates its footer and reads no page.
  void Open(const std::vector<File>& files) const;
  /// The same, up to the first that fails.
  std::optional<UnreadableFile> FirstUnreadable(const std::vector<File>& files) const;
  /// Repeats the reads that have failed in this table, up to the first that fails again.
  std::optional<UnreadableFile> Repeat(const std::string& table) const;
  /// The same for each table.
  void RepeatAll() const;

 private:
  void Announce(const std::vector<File>& files) const;
  std::optional<UnreadableFile> Try(const std::string& table, const std::string& path, Span span) const;

  DatabaseState& state_;
  const std::string folder_;
  const Catalog& catalog_;
  const uint64_t edition_;
};

/// It names the table and the file.
std::string ProblemWith(const UnreadableFile& file);

}  // namespace duckseal::roles

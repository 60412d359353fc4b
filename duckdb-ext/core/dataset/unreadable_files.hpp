#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "core/base/io.hpp"
#include "core/dataset/datasets.hpp"

namespace duckseal {

/// A file of a table that was missing, cut short, damaged or exchanged when it was last read.
struct UnreadableFile {
  std::string table;
  std::string path;
  /// The read that failed. It is empty if the file could not be opened.
  Span span;
  /// It names no folder of the host, so an analyst may see it.
  std::string problem;
};

/// Those that one database has met. Two revisions may mean different files by one path, so each is kept apart.
class UnreadableFiles {
 public:
  void Note(const Datasets::Located& listed, Span span, const std::string& problem);
  void Forget(const Datasets::Located& listed);
  /// Among the files that this catalog has for the table.
  std::optional<UnreadableFile> FirstOf(const Catalog& catalog, const std::string& table) const;
  void ForgetAllBut(const Catalog& catalog);

 private:
  /// The table, the path, and the file's version.
  using Key = std::tuple<std::string, std::string, std::string>;

  static bool IsIn(const Catalog& catalog, const Key& key);

  mutable std::mutex mutex_;
  std::map<Key, UnreadableFile> files_;
};

/// Equal if two catalogs mean the same bytes. A key rotation keeps a file's identity, and rewrites its footer.
std::string VersionOf(const Catalog::File& file);

}  // namespace duckseal

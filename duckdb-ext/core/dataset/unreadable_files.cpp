#include "core/dataset/unreadable_files.hpp"

namespace duckseal {

std::string VersionOf(const Catalog::File& file) { return file.identity + '\0' + file.keys.footer; }

void UnreadableFiles::Note(const Datasets::Located& listed, Span span, const std::string& problem) {
  const std::lock_guard lock(mutex_);
  files_[{listed.table_name, listed.path, VersionOf(*listed.file)}] = {listed.table_name, listed.path, span, problem};
}

void UnreadableFiles::Forget(const Datasets::Located& listed) {
  const std::lock_guard lock(mutex_);
  files_.erase({listed.table_name, listed.path, VersionOf(*listed.file)});
}

bool UnreadableFiles::IsIn(const Catalog& catalog, const Key& key) {
  const auto& [name, path, version] = key;
  const auto table = catalog.tables.find(name);
  if (table == catalog.tables.end()) return false;
  const auto file = table->second.files.find(path);
  return file != table->second.files.end() && VersionOf(file->second) == version;
}

std::optional<UnreadableFile> UnreadableFiles::FirstOf(const Catalog& catalog, const std::string& table) const {
  const std::lock_guard lock(mutex_);
  for (auto file = files_.lower_bound({table, "", ""}); file != files_.end() && file->second.table == table; ++file) {
    if (IsIn(catalog, file->first)) return file->second;
  }
  return std::nullopt;
}

void UnreadableFiles::ForgetAllBut(const Catalog& catalog) {
  const std::lock_guard lock(mutex_);
  for (auto file = files_.begin(); file != files_.end();) {
    file = IsIn(catalog, file->first) ? std::next(file) : files_.erase(file);
  }
}

}  // namespace duckseal

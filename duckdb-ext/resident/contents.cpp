#include "resident/contents.hpp"

#include <algorithm>

#include "crypto/openssl.hpp"

namespace duckseal::resident {
namespace {

void AddField(std::string& text, Bytes field) {
  Append(text, field.size());
  text += field;
}

}  // namespace

Contents::Contents(const Catalog& catalog, const std::string& table) : columns_(catalog.tables.at(table).columns) {
  const Catalog::Table& entry = catalog.tables.at(table);
  AddField(origin_, catalog.id);
  AddField(origin_, table);
  Append(origin_, entry.partition_types.size());
  for (const auto& [column, type] : entry.partition_types) {
    AddField(origin_, column);
    AddField(origin_, type);
  }
  for (const std::string& path : entry.hidden.Paths()) AddField(origin_, path);

  for (const auto& [path, file] : entry.files) {
    std::string& state = files_[path];
    AddField(state, file.identity);
    for (const auto& [ordinal, key] : file.keys.columns) {
      if (std::holds_alternative<parquet::Withheld>(key)) Append(state, ordinal);
    }
  }

  std::string all;
  AddField(all, origin_);
  Append(all, entry.union_by_name);
  Append(all, columns_.size());
  for (const std::string& column : columns_) AddField(all, column);
  for (const auto& [path, state] : files_) {
    AddField(all, path);
    AddField(all, state);
  }
  digest_ = Sha256(all);
}

bool Contents::Extends(const Contents& earlier) const {
  return origin_ == earlier.origin_ && columns_.size() >= earlier.columns_.size() &&
         std::equal(earlier.columns_.begin(), earlier.columns_.end(), columns_.begin()) &&
         std::includes(files_.begin(), files_.end(), earlier.files_.begin(), earlier.files_.end());
}

}  // namespace duckseal::resident

#include "stores/contents.hpp"

#include <algorithm>

#include "core/crypto/openssl.hpp"
#include "core/dataset/hiding.hpp"

namespace duckseal::stores {

Contents::Contents(const Catalog& catalog, const std::string& table) {
  const Catalog::Table& entry = catalog.tables.at(table);
  AppendField(origin_, catalog.id);
  AppendField(origin_, table);
  Append(origin_, entry.purged);
  Append(origin_, entry.partition_types.size());
  for (const auto& [column, type] : entry.partition_types) {
    AppendField(origin_, column);
    AppendField(origin_, type);
  }
  AppendField(origin_, HiddenDigest(entry));
  for (const Catalog::OrderTerm& term : entry.order) AppendField(origin_, term.column + '\0' + term.unit);

  for (const std::string& column : entry.columns) columns_.push_back(column + '\0' + entry.types.at(column));
  for (const auto& [path, file] : entry.files) {
    File& own = files_[path] = {"", file.rows};
    AppendField(own.state, file.identity);
    for (const auto& [ordinal, key] : file.keys.columns) {
      if (std::holds_alternative<parquet::Withheld>(key)) Append(own.state, ordinal);
    }
  }

  std::string all;
  AppendField(all, origin_);
  Append(all, columns_.size());
  for (const std::string& column : columns_) AppendField(all, column);
  for (const auto& [path, file] : files_) {
    AppendField(all, path);
    AppendField(all, file.state);
  }
  digest_ = Sha256(all);
}

bool Contents::SharesFile(const Contents& other, const std::string& path) const {
  const auto own = files_.find(path);
  const auto theirs = other.files_.find(path);
  return own != files_.end() && theirs != other.files_.end() && own->second.state == theirs->second.state;
}

bool Contents::Follows(const Contents& earlier) const {
  if (origin_ != earlier.origin_ || columns_.size() < earlier.columns_.size() ||
      !std::equal(earlier.columns_.begin(), earlier.columns_.end(), columns_.begin())) {
    return false;
  }
  uint64_t kept = 0;
  uint64_t gone = 0;
  for (const auto& [path, file] : earlier.files_) (SharesFile(earlier, path) ? kept : gone) += file.rows;
  return kept >= gone;
}

}  // namespace duckseal::stores

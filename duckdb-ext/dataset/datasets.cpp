#include "dataset/datasets.hpp"

#include "base/text.hpp"

namespace duckseal {
namespace {

constexpr std::string_view kScheme = "duckseal://";

/// DuckDB names a partition column exactly as the folders spell it, percent signs and all.
std::string SpellingInPaths(const Catalog::Table& table, const std::string& column) {
  if (table.files.empty()) return column;
  for (const std::string_view folder : Split(table.files.begin()->first, '/')) {
    const std::string_view name = folder.substr(0, folder.find('='));
    if (name != folder && Lower(PercentDecoded(name)) == Lower(column)) return std::string(name);
  }
  return column;
}

}  // namespace

bool Datasets::IsUrl(std::string_view path) { return StartsWith(path, kScheme); }

std::string Datasets::UrlOf(const Catalog& catalog) { return std::string(kScheme) + catalog.id + "/"; }

std::string Datasets::TableQuery(const Catalog& catalog, const std::string& table) {
  const Catalog::Table& entry = catalog.tables.at(table);
  std::vector<std::string> columns;
  for (const std::string& column : entry.columns) {
    const bool is_partition = entry.partition_types.count(column) > 0;
    columns.push_back((is_partition ? SqlName(SpellingInPaths(entry, column)) + " AS " : "") + SqlName(column));
  }
  return "SELECT " + Join(columns, ", ") + " FROM " + TableScan(catalog, table);
}

std::string Datasets::TableScan(const Catalog& catalog, const std::string& table) {
  const Catalog::Table& entry = catalog.tables.at(table);
  std::vector<std::string> types;
  for (const std::string& column : entry.columns) {
    const auto partition = entry.partition_types.find(column);
    if (partition == entry.partition_types.end()) continue;
    types.push_back(SqlString(SpellingInPaths(entry, column)) + ": " + SqlString(partition->second));
  }
  return "system.main.read_parquet(" + SqlString(UrlOf(catalog) + table + "/") +
         (types.empty() ? ", hive_partitioning = false"
                        : ", hive_partitioning = true, hive_types = {" + Join(types, ", ") + "}") +
         (entry.union_by_name ? ", union_by_name = true)" : ")");
}

std::vector<Datasets::Open> Datasets::Add(std::string folder, std::shared_ptr<const Catalog> catalog) {
  const std::lock_guard lock(mutex_);
  std::vector<Open> others;
  for (const auto& [id, open] : open_) {
    if (open.folder == folder) continue;
    if (id != catalog->id) {
      others.push_back(open);
    } else if (open.catalog->digest != catalog->digest) {
      throw Error("another revision of this dataset is open, from " + Quoted(open.folder) +
                  ", and its tables would change. Open this one in another database or process");
    }
  }
  Open& open = open_[catalog->id];
  open = {std::move(folder), std::move(catalog)};
  return others;
}

Datasets::Address Datasets::Parse(const std::string& url) const {
  const auto parts = Split(std::string_view(url).substr(kScheme.size()), '/');
  const std::lock_guard lock(mutex_);
  const auto dataset = open_.find(parts[0]);
  if (dataset == open_.end() || parts.size() < 3) {
    throw Error(Quoted(url) +
                " belongs to no open dataset. Open it with --dataset DIR or PRAGMA duckseal_open_dataset('DIR')");
  }
  const auto& tables = dataset->second.catalog->tables;
  const auto table = tables.find(std::string(parts[1]));
  if (table == tables.end()) throw Error("the dataset has no table " + Quoted(parts[1]));
  return {dataset->second, &table->second, url.substr(parts[2].data() - url.data())};
}

std::vector<std::string> Datasets::List(const std::string& url) const {
  const Address address = Parse(url);
  if (!address.file.empty()) return {url};
  std::vector<std::string> urls;
  urls.reserve(address.table->files.size());
  for (const auto& entry : address.table->files) urls.push_back(url + entry.first);
  return urls;
}

Datasets::Located Datasets::Locate(const std::string& url) const {
  const Address address = Parse(url);
  const auto file = address.table->files.find(address.file);
  if (file == address.table->files.end()) throw Error(Quoted(url) + " is not in the dataset's catalog");
  return {address.dataset.catalog, address.table, &file->second,
          address.dataset.folder + "/" + address.table->folder + "/" + address.file};
}

}  // namespace duckseal

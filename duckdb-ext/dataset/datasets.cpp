#include "dataset/datasets.hpp"

#include "base/text.hpp"

namespace duckseal {
namespace {

constexpr std::string_view kScheme = "duckseal://";

}  // namespace

bool Datasets::IsUrl(std::string_view path) { return StartsWith(path, kScheme); }

std::string Datasets::TableQuery(const Catalog& catalog, const std::string& table) {
  const Catalog::Table& entry = catalog.tables.at(table);
  std::vector<std::string> columns;
  std::vector<std::string> types;
  columns.reserve(entry.columns.size());
  types.reserve(entry.partition_types.size());
  for (const std::string& column : entry.columns) columns.push_back(SqlName(column));
  for (const auto& [column, type] : entry.partition_types) types.push_back(SqlString(column) + ": " + SqlString(type));
  return "SELECT " + Join(columns, ", ") + " FROM system.main.read_parquet(" +
         SqlString(std::string(kScheme) + catalog.id + "/" + table + "/") +
         (types.empty() ? ", hive_partitioning = false"
                        : ", hive_partitioning = true, hive_types = {" + Join(types, ", ") + "}") +
         (entry.union_by_name ? ", union_by_name = true)" : ")");
}

void Datasets::Add(std::string folder, std::shared_ptr<const Catalog> catalog) {
  const std::lock_guard lock(mutex_);
  Open& open = open_[catalog->id];
  open = {std::move(folder), std::move(catalog)};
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

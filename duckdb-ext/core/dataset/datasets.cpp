#include "core/dataset/datasets.hpp"

#include <algorithm>

#include "core/base/text.hpp"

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

bool HasStruct(const Catalog::Table& table) {
  const auto is_struct = [&](const std::string& column) { return StartsWith(table.types.at(column), "STRUCT("); };
  return std::any_of(table.columns.begin(), table.columns.end(), is_struct);
}

/// Told the columns, DuckDB opens no file before it knows the filters. A lone file is opened for its statistics. So is
/// the first with a struct, which DuckDB would otherwise convert, and then fail on `field IN (NULL, ...)`.
std::string HowToFindColumns(const Catalog::Table& table) {
  if (!table.has_ranges || (!table.union_by_name && (table.files.size() == 1 || HasStruct(table)))) {
    return table.union_by_name ? ", union_by_name = true" : "";
  }
  std::vector<std::string> columns;
  for (const std::string& column : table.columns) {
    if (table.partition_types.count(column) > 0) continue;
    columns.push_back(SqlString(column) + ": {name: " + SqlString(column) +
                      ", type: " + SqlString(table.types.at(column)) + ", default_value: NULL}");
  }
  return columns.empty() ? "" : ", schema = MAP {" + Join(columns, ", ") + "}";
}

/// `files` is SQL for a URL, or for a list of them.
std::string ScanOf(const Catalog::Table& entry, const std::string& files) {
  std::vector<std::string> types;
  for (const std::string& column : entry.columns) {
    const auto partition = entry.partition_types.find(column);
    if (partition == entry.partition_types.end()) continue;
    types.push_back(SqlString(SpellingInPaths(entry, column)) + ": " + SqlString(partition->second));
  }
  return "system.main.read_parquet(" + files +
         (types.empty() ? ", hive_partitioning = false"
                        : ", hive_partitioning = true, hive_types = {" + Join(types, ", ") + "}") +
         HowToFindColumns(entry) + ")";
}

/// `columns` go before the table's own.
std::string QueryOf(const Catalog::Table& entry, const std::string& files, std::vector<std::string> columns = {}) {
  for (const std::string& column : entry.columns) {
    const bool is_partition = entry.partition_types.count(column) > 0;
    columns.push_back((is_partition ? SqlName(SpellingInPaths(entry, column)) + " AS " : "") + SqlName(column));
  }
  return "SELECT " + Join(columns, ", ") + " FROM " + ScanOf(entry, files);
}

std::string EditionUrl(const Catalog& catalog, uint64_t edition, parquet::RowRange rows) {
  const std::string range = rows.IsAll() ? "" : ":" + std::to_string(rows.first) + ":" + std::to_string(rows.end);
  return Datasets::UrlOf(catalog) + "@" + std::to_string(edition) + range + "/";
}

/// Takes what follows the `@`. No edition has the number 0.
std::pair<uint64_t, parquet::RowRange> ParseEdition(std::string_view text) {
  std::vector<uint64_t> numbers;
  for (const std::string_view part : Split(text, ':')) numbers.push_back(ParseUnsigned(part).value_or(0));
  if (numbers.size() == 3) return {numbers[0], {numbers[1], numbers[2]}};
  return {numbers.size() == 1 ? numbers[0] : 0, {}};
}

}  // namespace

bool Datasets::IsUrl(std::string_view path) { return StartsWith(path, kScheme); }

std::string Datasets::UrlOf(const Catalog& catalog) { return std::string(kScheme) + catalog.id + "/"; }

std::string Datasets::FileUrl(const Catalog& catalog, uint64_t edition, const std::string& table,
                              const std::string& path) {
  return EditionUrl(catalog, edition, {}) + table + "/" + path;
}

std::string Datasets::TableQuery(const Catalog& catalog, const std::string& table) {
  return QueryOf(catalog.tables.at(table), SqlString(UrlOf(catalog) + table + "/"));
}

std::string Datasets::TableQuery(const Catalog& catalog, const std::string& table, uint64_t edition) {
  return QueryOf(catalog.tables.at(table), SqlString(EditionUrl(catalog, edition, {}) + table + "/"));
}

std::string Datasets::TableQuery(const Catalog& catalog, const std::string& table, uint64_t edition,
                                 const std::vector<FilePart>& parts) {
  std::vector<std::string> urls;
  urls.reserve(parts.size());
  for (const FilePart& part : parts) {
    urls.push_back(SqlString(EditionUrl(catalog, edition, part.rows) + table + "/" + part.path));
  }
  return QueryOf(catalog.tables.at(table), "[" + Join(urls, ", ") + "]");
}

std::string Datasets::TableQueryWith(const std::string& first_column, const Catalog& catalog,
                                     const std::string& table) {
  return QueryOf(catalog.tables.at(table), SqlString(UrlOf(catalog) + table + "/"), {first_column});
}

std::string Datasets::TableScan(const Catalog& catalog, const std::string& table) {
  return ScanOf(catalog.tables.at(table), SqlString(UrlOf(catalog) + table + "/"));
}

std::array<std::string, 2> Datasets::PathsOf(const std::string& folder, const Catalog::Table& table,
                                             const std::string& file) {
  const std::string below = (table.folder == "." ? "/" : "/" + table.folder + "/") + file;
  const bool stands_alone = StartsWith(table.folder, "/") || table.folder.find("://") != std::string::npos;
  const std::string& dataset = table.party.empty() ? folder : table.dataset_folder;
  return {stands_alone ? table.folder + "/" + file : dataset + below,
          dataset + "/_duckseal_aside/" + std::to_string(table.created) + below};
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

uint64_t Datasets::AddEdition(Open edition) {
  const std::lock_guard lock(mutex_);
  editions_[last_edition_ + 1] = std::move(edition);
  return ++last_edition_;
}

void Datasets::RemoveEdition(uint64_t number) {
  const std::lock_guard lock(mutex_);
  editions_.erase(number);
}

Datasets::Address Datasets::Parse(const std::string& url) const {
  auto parts = Split(std::string_view(url).substr(kScheme.size()), '/');
  const std::lock_guard lock(mutex_);
  const auto latest = open_.find(parts[0]);
  const Open* dataset = latest == open_.end() ? nullptr : &latest->second;
  parquet::RowRange rows;
  if (parts.size() > 3 && StartsWith(parts[1], "@")) {  // No table's name starts so.
    const auto [number, range] = ParseEdition(parts[1].substr(1));
    const auto edition = editions_.find(number);
    dataset = edition == editions_.end() ? nullptr : &edition->second;
    rows = range;
    parts.erase(parts.begin() + 1);
  }
  if (dataset == nullptr || parts.size() < 3) {
    throw Error(Quoted(url) +
                " belongs to no open dataset. Open it with --dataset DIR or PRAGMA duckseal_open_dataset('DIR')");
  }
  const auto& tables = dataset->catalog->tables;
  const auto table = tables.find(std::string(parts[1]));
  if (table == tables.end()) throw Error("the dataset has no table " + Quoted(parts[1]));
  return {*dataset, table->first, &table->second, url.substr(parts[2].data() - url.data()), rows};
}

std::vector<std::string> Datasets::List(const std::string& url) const {
  const Address address = Parse(url);
  if (!address.file.empty()) return {url};
  std::vector<std::string> urls;
  urls.reserve(address.table->files.size());
  for (const auto& entry : address.table->files) urls.push_back(url + entry.first);
  return urls;
}

std::pair<std::shared_ptr<const Catalog>, std::string> Datasets::TableOf(const std::string& url) const {
  const Address address = Parse(url);
  return {address.dataset.catalog, address.table_name};
}

Datasets::Located Datasets::Locate(const std::string& url) const {
  const Address address = Parse(url);
  const auto file = address.table->files.find(address.file);
  if (file == address.table->files.end()) throw Error(Quoted(url) + " is not in the dataset's catalog");
  const auto [usual, aside] = PathsOf(address.dataset.folder, *address.table, address.file);
  return {address.dataset.catalog, address.table, &file->second, usual, aside, address.rows,
          address.table_name,      address.file};
}

}  // namespace duckseal

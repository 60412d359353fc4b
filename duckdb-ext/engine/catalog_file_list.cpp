// Compiled without access control, for engine/overloads.hpp.

#include "engine/catalog_file_list.hpp"

#include "core/gateway/client.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "duckdb/storage/statistics/node_statistics.hpp"
#include "engine/encrypted_file_system.hpp"
#include "engine/errors.hpp"
#include "engine/filter_conditions.hpp"
#include "engine/overloads.hpp"
#include "engine/skipped_file.hpp"

namespace duckseal {
namespace {

using duckdb::idx_t;
using duckdb::MultiFileList;
using duckdb::OpenFileInfo;
using OwnedList = duckdb::unique_ptr<MultiFileList>;

/// How many files' footers a gateway may fetch before the scan opens them.
constexpr size_t kMostFilesAhead = 64;

struct Entry {
  std::string url;
  Datasets::Located listed;

  uint64_t Rows() const { return std::min(listed.rows.end, listed.file->rows) - listed.rows.first; }

  bool MayHaveRows(const std::map<std::string, Condition>& conditions) const {
    return std::all_of(conditions.begin(), conditions.end(), [&](const auto& condition) {
      const auto column = listed.table->ranges.find(condition.first);
      return column == listed.table->ranges.end() ||
             condition.second.MayHoldIn(column->second->of_files.at(listed.file->number));
    });
  }
};

using Entries = std::vector<std::shared_ptr<const Entry>>;

class CatalogFileList final : public MultiFileList {
 public:
  /// `own` is DuckDB's list of the same files, or of more. It goes on choosing among partition folders.
  CatalogFileList(duckdb::shared_ptr<MultiFileList> own, Entries entries)
      : own_(std::move(own)), entries_(std::move(entries)) {}

  OwnedList ComplexFilterPushdown(duckdb::ClientContext& context, const duckdb::MultiFileOptions& options,
                                  duckdb::MultiFilePushdownInfo& info,
                                  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) const override {
    OwnedList chosen = own_->ComplexFilterPushdown(context, options, info, filters);
    if (!chosen) return nullptr;
    Entries entries = EntriesIn(*chosen);
    return duckdb::make_uniq<CatalogFileList>(std::move(chosen), std::move(entries));
  }

  /// As the scan begins. By then its filters have their parameters, and the bounds that a join has found.
  OwnedList DynamicFilterPushdown(duckdb::MultiFileDynamicPushdownInfo& scan) const override {
    if (ReadsPlacesOfFiles(scan)) return SkipInPlace(scan);
    const OwnedList chosen = own_->DynamicFilterPushdown(scan);
    Entries entries = chosen ? EntriesIn(*chosen) : entries_;
    const auto conditions = ConditionsOf(scan);
    const auto is_ruled_out = [&](const auto& entry) { return !entry->MayHaveRows(conditions); };
    entries.erase(std::remove_if(entries.begin(), entries.end(), is_ruled_out), entries.end());
    if (entries.size() == entries_.size()) return nullptr;
    return duckdb::make_uniq<CatalogFileList>(own_, std::move(entries));
  }

  duckdb::unique_ptr<duckdb::NodeStatistics> GetCardinality(duckdb::ClientContext& /*context*/) const override {
    idx_t rows = 0;
    for (const auto& entry : entries_) rows += entry->Rows();
    return duckdb::make_uniq<duckdb::NodeStatistics>(rows);
  }

  duckdb::vector<OpenFileInfo> GetAllFiles() const override {
    duckdb::vector<OpenFileInfo> files;
    for (const auto& entry : entries_) files.emplace_back(entry->url);
    return files;
  }

  duckdb::vector<OpenFileInfo> GetDisplayFileList(duckdb::optional_idx most) const override {
    return own_->GetDisplayFileList(most);
  }

  duckdb::FileExpandResult GetExpandResult() const override {
    using Result = duckdb::FileExpandResult;
    if (entries_.empty()) return Result::NO_FILES;
    return entries_.size() == 1 ? Result::SINGLE_FILE : Result::MULTIPLE_FILES;
  }

  idx_t GetTotalFileCount() const override { return entries_.size(); }
  OwnedList Copy() const override { return duckdb::make_uniq<CatalogFileList>(own_, entries_); }

 protected:
  OpenFileInfo GetFile(idx_t number) const override {
    if (number >= entries_.size()) return {""};
    if (number > 0) ExpectFilesFrom(number);  // The first is also asked for by plans that never run.
    return {entries_[number]->url};
  }

 private:
  /// DuckDB skips partitions by itself. Only with a `schema` does it accept a file that lacks the columns.
  OwnedList SkipInPlace(const duckdb::MultiFileDynamicPushdownInfo& scan) const {
    if (scan.options.schema.empty()) return nullptr;
    const auto conditions = ConditionsOf(scan);
    Entries entries = entries_;
    for (auto& entry : entries) {
      if (entry->MayHaveRows(conditions)) continue;
      entry = std::make_shared<const Entry>(Entry{SkippedUrl(entry->url), entry->listed});
    }
    return entries == entries_ ? nullptr : duckdb::make_uniq<CatalogFileList>(own_, std::move(entries));
  }

  Entries EntriesIn(const MultiFileList& list) const {
    std::set<std::string> urls;
    for (OpenFileInfo& file : list.GetAllFiles()) urls.insert(std::move(file.path));
    Entries entries;
    std::copy_if(entries_.begin(), entries_.end(), std::back_inserter(entries),
                 [&](const auto& entry) { return urls.count(entry->url) > 0; });
    return entries;
  }

  /// In batches, which grow as the scan goes on.
  void ExpectFilesFrom(size_t number) const {
    const size_t ahead = std::min(8 * number, kMostFilesAhead);
    const auto client = gateway::Client::Serving(entries_[number]->listed.host_path);
    if (!client || expected_ > number + ahead / 2) return;
    const size_t end = std::min(number + ahead, entries_.size());
    std::vector<std::string> paths;
    for (size_t next = std::max(number, expected_.exchange(end)); next < end; next++) {
      if (!IsSkippedUrl(entries_[next]->url)) paths.push_back(entries_[next]->listed.host_path);
    }
    if (!paths.empty()) NamingFile("read", entries_[number]->url, [&] { client->Expect(paths); });
  }

  const duckdb::shared_ptr<MultiFileList> own_;
  const Entries entries_;
  mutable std::atomic<size_t> expected_{0};
};

// A bind step is a plain function pointer, and the same in every database.
std::atomic<duckdb::table_function_bind_t> bind_of_duckdb{nullptr};

/// Empty unless the list has several files, all of datasets.
Entries EntriesOf(const MultiFileList& list, const Datasets& datasets) {
  const auto is_url = [](const OpenFileInfo& file) { return Datasets::IsUrl(file.path) && !file.extended_info; };
  const duckdb::vector<OpenFileInfo> given = list.GetDisplayFileList();  // Unlike the rest, it expands no glob.
  if (!std::all_of(given.begin(), given.end(), is_url) || list.GetTotalFileCount() < 2) return {};
  Entries entries;
  for (const OpenFileInfo& file : list.GetAllFiles()) {
    Datasets::Located listed = NamingFile("read", file.path, [&] { return datasets.Locate(file.path); });
    entries.push_back(std::make_shared<const Entry>(Entry{file.path, std::move(listed)}));
  }
  return entries;
}

duckdb::unique_ptr<duckdb::FunctionData> Bind(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<duckdb::LogicalType>& types,
                                              duckdb::vector<duckdb::Identifier>& names) {
  auto bound = bind_of_duckdb.load()(context, input, types, names);
  duckdb::shared_ptr<MultiFileList>& list = static_cast<duckdb::MultiFileBindData&>(*bound).file_list;
  auto& files = static_cast<EncryptedFileSystem&>(*context.db->config.file_system);
  Entries entries = EntriesOf(*list, files.State().datasets);
  if (!entries.empty()) list = duckdb::make_shared_ptr<CatalogFileList>(list, std::move(entries));
  return bound;
}

}  // namespace

void InstallCatalogFileLists(void* factory) {
  ForEachOverload<duckdb::TableFunctionCatalogEntry>(factory, [](const std::string& name, auto& function) {
    if (name != "read_parquet" || function.bind == Bind) return;
    bind_of_duckdb = std::exchange(function.bind, Bind);
  });
}

}  // namespace duckseal

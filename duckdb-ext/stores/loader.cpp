#include "stores/loader.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "engine/api.hpp"
#include "stores/own_column.hpp"
#include "stores/row_groups.hpp"

namespace duckseal::stores {
namespace {

using FileNumbers = std::map<std::string, uint32_t>;

/// An ordered table is sorted in runs of files with about this many rows, so that the spill does not grow with it.
constexpr uint64_t kRowsInRun = uint64_t{32} << 20U;

/// DuckDB's own column of such a name is out of reach if the table has one too.
bool HasColumn(const Catalog::Table& table, const std::string& name) {
  return std::any_of(table.columns.begin(), table.columns.end(), [&](const auto& each) { return Lower(each) == name; });
}

std::string OrderBy(const Catalog::Table& table) {
  std::vector<std::string> terms;
  terms.reserve(table.order.size());
  for (const auto& [column, unit] : table.order) {
    terms.push_back(unit.empty() ? SqlName(column) : "date_trunc(" + SqlString(unit) + ", " + SqlName(column) + ")");
  }
  return terms.empty() ? "" : " ORDER BY " + Join(terms, ", ");
}

Secret KeyOf(const TableJob& job, const Catalog& catalog, const Contents& contents) {
  return job.store_keys.KeyOf(contents.Digest(), catalog, {job.table}, *job.keys);
}

class Loader {
 public:
  Loader(const TableJob& job, const JobResources& resources, const OnProgress& on_progress)
      : job_(job),
        table_(job.catalog->tables.at(job.table)),
        contents_(*job.contents),
        key_(KeyOf(job, *job.catalog, contents_)),
        own_column_(OwnColumnOf(*job.catalog)),
        database_(resources, *job.keys, on_progress) {}

  Store LoadAll() {
    Begin(nullptr);
    database_.Show(job_.catalog);
    Run(database_.Connection(), "CREATE TABLE " + relation_ + " AS " + RowsNumbered("0") + " LIMIT 0");
    return AddOtherFiles();
  }

  /// Gives nothing if the earlier rows could read otherwise now, or cannot be told apart.
  std::optional<Store> Update(const Store& earlier) {
    std::set<uint32_t> gone;
    for (const auto& [path, number] : earlier.numbers) {
      if (contents_.SharesFile(earlier.contents, path)) {
        numbers_[path] = number;
      } else {
        gone.insert(number);
      }
      next_number_ = std::max(next_number_, number + 1);
    }
    const bool tells_files_apart = !HasColumn(table_, "file_index") && !HasColumn(table_, "rowid");
    const bool can_remove = tells_files_apart && !table_.salt.empty();
    if (!table_.has_ranges || (!gone.empty() && !can_remove)) return std::nullopt;
    Begin(earlier.file.get());
    if (!AddNewColumns()) return std::nullopt;
    if (!gone.empty()) RemoveRows(earlier, gone);
    return AddOtherFiles();
  }

 private:
  void Begin(const ScratchFile* earlier) {
    const StoreLabel label = job_.store_keys.LabelOf(contents_.Origin(), *job_.catalog, {job_.table});
    relation_ = database_.BeginStore(label, job_.table, earlier, job_.is_chosen);
  }

  /// Of the files that the database is shown, with the columns and types of the whole table.
  std::string RowsNumbered(const std::string& number) const {
    return Datasets::TableQueryWith("CAST(" + number + " AS UINTEGER) AS " + SqlName(own_column_), *job_.catalog,
                                    job_.table);
  }

  /// Returns false if the table's columns do not begin with the store's.
  bool AddNewColumns() {
    database_.Show(job_.catalog);
    const auto stored = TextRows(database_.Connection(), "DESCRIBE FROM " + relation_);
    const auto wanted = TextRows(database_.Connection(), "DESCRIBE " + RowsNumbered("0"));
    const auto is_same = [](const auto& one, const auto& other) { return one[0] == other[0] && one[1] == other[1]; };
    const auto [stored_end, first_new] =
        std::mismatch(stored.begin(), stored.end(), wanted.begin(), wanted.end(), is_same);
    if (stored_end != stored.end()) return false;
    for (auto column = first_new; column != wanted.end(); ++column) {
      database_.Complete("ALTER TABLE " + relation_ + " ADD COLUMN " + SqlName(column->at(0)) + " " + column->at(1));
    }
    return true;
  }

  /// Whole row groups go, and their other rows come in again. A row group keeps the bounds of rows that are deleted
  /// from it, and plans would tell of those.
  void RemoveRows(const Store& earlier, const std::set<uint32_t>& numbers) {
    Run(database_.Connection(), earlier.Offer(database_.State().stores, "earlier"));
    const std::string source = earlier.RelationIn("earlier");
    std::vector<std::string> listed;
    listed.reserve(numbers.size());
    for (const uint32_t number : numbers) listed.push_back(std::to_string(number));
    const std::string is_gone = SqlName(own_column_) + " IN (" + Join(listed, ", ") + ")";
    const std::vector<std::string> ranges = RowGroupsWith(database_.Connection(), source, own_column_, is_gone);
    database_.ExpectProgress(0, 0);
    for (const std::string& range : ranges) database_.Complete("DELETE FROM " + relation_ + " WHERE " + range);
    database_.Checkpoint();
    for (const std::string& range : ranges) {
      database_.Complete("INSERT INTO " + relation_ + " BY NAME FROM " + source + " WHERE " + range + " AND NOT " +
                         is_gone);
    }
  }

  std::vector<std::set<std::string>> RunsOfOtherFiles() const {
    std::vector<std::set<std::string>> runs;
    const bool is_split = !table_.order.empty() && table_.has_ranges;
    uint64_t rows = 0;
    for (const auto& [path, file] : table_.files) {
      if (numbers_.count(path) > 0) continue;
      if (runs.empty() || (is_split && rows + file.rows > kRowsInRun)) {
        runs.emplace_back();
        rows = 0;
      }
      runs.back().insert(path);
      rows += file.rows;
    }
    return runs;
  }

  Store AddOtherFiles() {
    const size_t files_read = table_.files.size() - numbers_.size();
    const auto share_done = [&] {
      return 1 - static_cast<double>(table_.files.size() - numbers_.size()) / static_cast<double>(files_read);
    };
    for (const std::set<std::string>& run : RunsOfOtherFiles()) {
      const std::string first = std::to_string(next_number_);
      const double before = share_done();
      for (const std::string& path : run) numbers_[path] = next_number_++;
      database_.ExpectProgress(before, share_done());
      database_.Show(
          WithFiles(*job_.catalog, job_.table, [&](const auto& path, const auto&) { return run.count(path); }));
      const std::string rows = RowsNumbered(HasColumn(table_, "file_index") ? first : first + " + file_index");
      database_.Complete("INSERT INTO " + relation_ + " FROM (" + rows + ")" + OrderBy(table_));
    }
    database_.ExpectProgress(1, 1);
    const KeptStore kept = database_.FinishStore(key_, nlohmann::json(numbers_).dump());
    return {{job_.table, kept.file, own_column_}, contents_, job_.catalog->revision, numbers_, files_read};
  }

  const TableJob& job_;
  const Catalog::Table& table_;
  const Contents& contents_;
  const Secret key_;
  /// It tells which file each row is from.
  const std::string own_column_;
  JobDatabase database_;
  std::string relation_;
  /// Of the files whose rows the store has so far.
  FileNumbers numbers_;
  uint32_t next_number_ = 0;
};

}  // namespace

TableJob::TableJob(std::shared_ptr<const Catalog> its_catalog, std::shared_ptr<const KeySet> its_keys,
                   std::string its_table, StoreKeys its_store_keys, bool was_chosen)
    : catalog(std::move(its_catalog)),
      keys(std::move(its_keys)),
      table(std::move(its_table)),
      store_keys(std::move(its_store_keys)),
      is_chosen(was_chosen),
      contents(std::make_shared<const Contents>(*catalog, table)) {}

std::shared_ptr<const Store> Reopen(const TableJob& job, StoreFolder& folder) {
  const std::string subject = job.store_keys.SubjectOf(job.contents->Origin());
  auto revisions = folder.Revisions();
  for (const uint64_t revision : revisions[subject]) {
    const std::shared_ptr<const Catalog> then = AsOf(revision, *job.catalog, job.table);
    Contents contents(*then, job.table);
    const std::optional<KeptStore> kept = folder.Open(subject, revision, KeyOf(job, *then, contents));
    if (!kept) continue;
    return std::make_shared<const Store>(Store{{job.table, kept->file, OwnColumnOf(*job.catalog)},
                                               std::move(contents),
                                               revision,
                                               nlohmann::json::parse(kept->note).get<FileNumbers>(),
                                               0});
  }
  return nullptr;
}

std::shared_ptr<const Store> Load(const TableJob& job, std::shared_ptr<const Store> earlier,
                                  const JobResources& resources, const OnProgress& on_progress) {
  const Contents& contents = *job.contents;
  const auto is_of_use = [&](const std::shared_ptr<const Store>& store) {
    return store && !store->file->IsDamaged() && contents.Follows(store->contents);
  };
  // Another process may have got further.
  if (std::shared_ptr<const Store> kept = Reopen(job, *resources.store_folder)) {
    if (kept->contents.Digest() == contents.Digest()) return kept;
    if (!is_of_use(earlier) || kept->revision > earlier->revision) earlier = std::move(kept);
  }
  try {
    auto store = is_of_use(earlier) ? Loader(job, resources, on_progress).Update(*earlier) : std::nullopt;
    if (store) return std::make_shared<const Store>(std::move(*store));
  } catch (const std::exception&) {
    if (!earlier->file->IsDamaged()) throw;
  }
  earlier.reset();
  return std::make_shared<const Store>(Loader(job, resources, on_progress).LoadAll());
}

}  // namespace duckseal::stores

#include "resident/loader.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "crypto/openssl.hpp"

namespace duckseal::resident {
namespace {

constexpr const char* kDatabase = "store";
constexpr const char* kRemedy = "load the table anew: have the server locked and unlocked, or start a new process";

struct Column {
  std::string name;
  std::string type;
};

using Columns = std::vector<Column>;

const Column* Find(const Columns& columns, const std::string& name) {
  const auto is_named = [&](const Column& column) { return Lower(column.name) == Lower(name); };
  const auto found = std::find_if(columns.begin(), columns.end(), is_named);
  return found == columns.end() ? nullptr : &*found;
}

/// Whether each of `some` that is in `all` has the same type there.
bool AgreeInTypes(const Columns& some, const Columns& all) {
  return std::all_of(some.begin(), some.end(), [&](const Column& column) {
    const Column* other = Find(all, column.name);
    return other == nullptr || other->type == column.type;
  });
}

class Loader {
 public:
  Loader(const Job& job, const Workplace& place, const OnProgress& on_progress)
      : job_(job),
        place_(place),
        on_progress_(on_progress),
        instance_("loading", {place.threads, 0, place.memory}, place.spill_folder),
        connection_(instance_.Connect()) {
    instance_.State().ring.Add(*job.keys);
    Run(connection_, "PRAGMA disable_checkpoint_on_shutdown");  // What is not finished is thrown away.
    Run(connection_, "SET enable_progress_bar = true");
    Run(connection_, "SET enable_progress_bar_print = false");
  }

  Store LoadAll() {
    Store store = NewStore(std::make_shared<ScratchFile>(std::make_shared<ScratchSpace>(place_.spill_folder, kRemedy)));
    store.files_read = job_.catalog->tables.at(job_.table).files.size();
    Run(connection_, store.Offer(instance_.State().stores, kDatabase, true));
    Fill("CREATE TABLE " + store.RelationIn(kDatabase) + " AS " + Show(job_.catalog));
    Finish();
    return store;
  }

  /// Gives nothing if a column has changed its type, since the earlier rows could then read otherwise.
  std::optional<Store> Extend(const Store& earlier) {
    Store store = NewStore(earlier.file->Copy());
    Run(connection_, store.Offer(instance_.State().stores, kDatabase, true));
    const Columns stored = ColumnsOf("FROM " + store.RelationIn(kDatabase));
    const Columns wanted = ColumnsOf(Show(job_.catalog));
    const auto added = FilesNotIn(earlier.contents);
    if (!added || !AgreeInTypes(stored, wanted)) return std::nullopt;
    const std::string rows = Show(added);
    if (!AgreeInTypes(ColumnsOf(rows), wanted)) return std::nullopt;

    for (const Column& column : wanted) {
      if (Find(stored, column.name) != nullptr) continue;
      Run(connection_,
          "ALTER TABLE " + store.RelationIn(kDatabase) + " ADD COLUMN " + SqlName(column.name) + " " + column.type);
    }
    store.files_read = added->tables.at(job_.table).files.size();
    Fill("INSERT INTO " + store.RelationIn(kDatabase) + " BY NAME " + rows);
    Finish();
    return store;
  }

 private:
  Store NewStore(std::shared_ptr<ScratchFile> file) const {
    return {Contents(*job_.catalog, job_.table), job_.table, "resident_" + Hex(RandomBytes(8)), std::move(file)};
  }

  /// Makes `catalog` the one that the instance reads, and returns the query of its table.
  std::string Show(const std::shared_ptr<const Catalog>& catalog) {
    instance_.State().datasets.Add(place_.dataset_folder, catalog);
    return Datasets::TableQuery(*catalog, job_.table);
  }

  Columns ColumnsOf(const std::string& query) {
    Columns columns;
    cxx::QueryResult result = connection_.Execute("DESCRIBE " + query);
    while (const cxx::DataChunk chunk = result.FetchChunk()) {
      for (size_t row = 0; row < chunk.GetRowCount(); row++) {
        columns.push_back({chunk.GetVector(0).GetValue(row).ToText(), chunk.GetVector(1).GetValue(row).ToText()});
      }
    }
    return columns;
  }

  /// The table with only the files that `earlier` lacks, and only the columns that those have. Null if there are none.
  std::shared_ptr<const Catalog> FilesNotIn(const Contents& earlier) {
    auto rest = std::make_shared<Catalog>(*job_.catalog);
    Catalog::Table& table = rest->tables.at(job_.table);
    for (auto file = table.files.begin(); file != table.files.end();) {
      file = earlier.HasFile(file->first) ? table.files.erase(file) : std::next(file);
    }
    if (table.files.empty()) return nullptr;
    Show(std::make_shared<const Catalog>(*rest));
    const Columns present = ColumnsOf("FROM " + Datasets::TableScan(*rest, job_.table));
    const auto is_absent = [&](const std::string& column) {
      return table.partition_types.count(column) == 0 && Find(present, column) == nullptr;
    };
    table.columns.erase(std::remove_if(table.columns.begin(), table.columns.end(), is_absent), table.columns.end());
    return table.columns.empty() ? nullptr : rest;
  }

  void Fill(const std::string& sql) {
    using Status = cxx::QueryResult::StepStatus;
    cxx::QueryResult result = connection_.Execute(sql);
    for (Status status = result.Step().status; status != Status::FINISHED; status = result.Step().status) {
      if (status == Status::CANCELLED) throw Error("the load was interrupted");
      on_progress_(std::clamp(connection_.GetQueryProgress().percentage / 100, 0.0, 1.0));
      if (status == Status::WAITING) result.Wait();
    }
  }

  void Finish() {
    Run(connection_, std::string("CHECKPOINT ") + kDatabase);
    Run(connection_, std::string("DETACH ") + kDatabase);
  }

  const Job& job_;
  const Workplace& place_;
  const OnProgress& on_progress_;
  OwnInstance instance_;
  cxx::Connection connection_;
};

}  // namespace

uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads) {
  // DuckDB collects several row groups in each thread before it compresses them.
  constexpr uint64_t kForEachThread = uint64_t{256} << 20U;
  return std::max(readers_memory / 4, std::min(readers_memory, threads * kForEachThread));
}

std::string ReasonOf(const std::exception& failure) {
  const std::string message = failure.what();
  return message.substr(0, message.find("\n\n"));  // DuckDB quotes the loader's own SQL after that.
}

std::shared_ptr<const Store> Load(const Job& job, const Store* earlier, const Workplace& place,
                                  const OnProgress& on_progress) {
  if (earlier != nullptr && Contents(*job.catalog, job.table).Extends(earlier->contents)) {
    if (auto store = Loader(job, place, on_progress).Extend(*earlier)) {
      return std::make_shared<const Store>(std::move(*store));
    }
  }
  return std::make_shared<const Store>(Loader(job, place, on_progress).LoadAll());
}

}  // namespace duckseal::resident

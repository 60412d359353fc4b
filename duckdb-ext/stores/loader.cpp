#include "stores/loader.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal::stores {
namespace {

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
  Loader(const TableJob& job, const JobResources& resources, const OnProgress& on_progress)
      : job_(job), database_(resources, *job.keys, on_progress) {}

  Store LoadAll() {
    const StoreFile store = database_.BeginStore(job_.table);
    return Fill(store, "CREATE TABLE " + JobDatabase::RelationOf(store) + " AS " + Show(job_.catalog), *job_.catalog);
  }

  /// Gives nothing if a column has changed its type, since the earlier rows could then read otherwise.
  std::optional<Store> Extend(const Store& earlier) {
    const StoreFile store = database_.BeginStore(job_.table, earlier.file.get());
    const std::string relation = JobDatabase::RelationOf(store);
    const Columns stored = ColumnsOf("FROM " + relation);
    const Columns wanted = ColumnsOf(Show(job_.catalog));
    const auto added = FilesNotIn(earlier.contents);
    if (!added || !AgreeInTypes(stored, wanted)) return std::nullopt;
    const std::string rows = Show(added);
    if (!AgreeInTypes(ColumnsOf(rows), wanted)) return std::nullopt;

    for (const Column& column : wanted) {
      if (Find(stored, column.name) != nullptr) continue;
      Run(database_.Connection(),
          "ALTER TABLE " + relation + " ADD COLUMN " + SqlName(column.name) + " " + column.type);
    }
    return Fill(store, "INSERT INTO " + relation + " BY NAME " + rows, *added);
  }

 private:
  /// Makes `catalog` the one that the database reads, and returns the query of its table.
  std::string Show(const std::shared_ptr<const Catalog>& catalog) {
    database_.Show(catalog);
    return Datasets::TableQuery(*catalog, job_.table);
  }

  Columns ColumnsOf(const std::string& query) {
    Columns columns;
    cxx::QueryResult result = database_.Connection().Execute("DESCRIBE " + query);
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

  /// `sql` reads the files of `read`.
  Store Fill(const StoreFile& store, const std::string& sql, const Catalog& read) {
    database_.Complete(database_.Connection().Execute(sql));
    database_.FinishStore();
    return {store, Contents(*job_.catalog, job_.table), read.tables.at(job_.table).files.size()};
  }

  const TableJob& job_;
  JobDatabase database_;
};

}  // namespace

std::shared_ptr<const Store> Load(const TableJob& job, const Store* earlier, const JobResources& resources,
                                  const OnProgress& on_progress) {
  if (earlier != nullptr && Contents(*job.catalog, job.table).Extends(earlier->contents)) {
    if (auto store = Loader(job, resources, on_progress).Extend(*earlier)) {
      return std::make_shared<const Store>(std::move(*store));
    }
  }
  return std::make_shared<const Store>(Loader(job, resources, on_progress).LoadAll());
}

}  // namespace duckseal::stores

#include "server/roles/view_loader.hpp"

#include <nlohmann/json.hpp>

#include "engine/api.hpp"
#include "server/roles/evaluator.hpp"
#include "server/roles/file_checks.hpp"
#include "server/roles/row_order.hpp"
#include "stores/own_column.hpp"

namespace duckseal::roles {
namespace {

size_t FilesIn(const Catalog& catalog) {
  size_t files = 0;
  for (const auto& table : catalog.tables) files += table.second.files.size();
  return files;
}

class ViewLoader {
 public:
  ViewLoader(const std::string& name, const GrantedSql& view, const stores::JobResources& resources)
      : name_(name),
        view_(view),
        catalog_(view.data->catalog),
        resources_(resources),
        label_(view.store_keys.LabelOf(OriginOfView(name, view), catalog_, view.definition.reads.tables)),
        // One that may read the clock is loaded again after each restart and append, as its owner expects.
        key_(view.definition.has_frozen_clock ? RandomKey() : KeyOf(catalog_)) {}

  stores::ViewStore Load(const std::optional<UnreadableFile>& suspect, const stores::OnProgress& on_progress) {
    auto revisions = resources_.store_folder->Revisions();
    for (const uint64_t revision : revisions[label_.subject]) {
      if (const auto kept = resources_.store_folder->Open(label_.subject, revision, key_)) return Loaded(*kept, 0);
      if (!earlier_) OpenEarlier(revision);
    }
    Evaluator evaluator(view_, resources_, on_progress);
    DatabaseState& state = evaluator.Database().State();
    if (suspect) {
      const uint64_t edition = state.datasets.AddEdition({resources_.dataset_folder, {view_.data, &catalog_}});
      const std::string url = Datasets::FileUrl(catalog_, edition, suspect->table, suspect->path);
      if (const auto file = TryReading(state, url, suspect->span)) return FailedOn(*file);
    }
    try {
      return Fill(evaluator);
    } catch (const std::exception&) {
      for (const auto& table : catalog_.tables) {
        if (const auto file = state.unreadable.FirstOf(catalog_, table.first)) return FailedOn(*file);
      }
      throw;
    }
  }

 private:
  Secret KeyOf(const Catalog& catalog) const {
    return view_.store_keys.KeyOf(name_ + '\0' + view_.ContentsOver(catalog), catalog, view_.definition.reads.tables,
                                  view_.data->keys);
  }

  stores::ViewStore Loaded(const KeptStore& kept, size_t files_read) const {
    const auto note = nlohmann::json::parse(kept.note);
    return {{name_, kept.file, stores::OwnColumnOf(catalog_)},
            note.at("rows"),
            note.at("is_sorted"),
            files_read,
            "",
            std::nullopt};
  }

  static stores::ViewStore FailedOn(const UnreadableFile& file) { return {{}, 0, true, 0, ProblemWith(file), file}; }

  /// It opens only if nothing but appends have come since.
  void OpenEarlier(uint64_t revision) {
    if (catalog_.tables.size() != 1 || view_.definition.has_frozen_clock) return;
    const auto& [table, entry] = *catalog_.tables.begin();
    if (!entry.has_ranges) return;
    earlier_ = resources_.store_folder->Open(label_.subject, revision, KeyOf(*stores::AsOf(revision, catalog_, table)));
    appended_ = stores::WithFiles(catalog_, table, [&](const auto&, const auto& file) { return file.came > revision; });
  }

  stores::ViewStore Fill(Evaluator& evaluator) {
    stores::JobDatabase& database = evaluator.Database();
    const std::vector<Column>& columns = view_.definition.columns;
    const std::string own_column = SqlName(stores::OwnColumnOf(catalog_));
    const std::string query = "SELECT *, " + TieBreakerOf(columns) + " AS " + own_column + " FROM (" +
                              evaluator.Prepare() + ")" + OrderByAll(columns, own_column);
    const bool adds = earlier_ && evaluator.IsRowByRow();
    if (adds) database.Show(appended_);
    const std::string relation = database.BeginStore(label_, name_, adds ? earlier_->file.get() : nullptr);
    database.Complete(
        evaluator.Execute((adds ? "INSERT INTO " + relation + " " : "CREATE TABLE " + relation + " AS ") + query, {}));
    const nlohmann::json note = {{"rows", database.StoredRows()}, {"is_sorted", !adds}};
    return Loaded(database.FinishStore(key_, note.dump()), FilesIn(adds ? *appended_ : catalog_));
  }

  const std::string& name_;
  const GrantedSql& view_;
  const Catalog& catalog_;
  const stores::JobResources& resources_;
  const StoreLabel label_;
  const Secret key_;
  /// A store from before some appends, and the files that those brought.
  std::optional<KeptStore> earlier_;
  std::shared_ptr<const Catalog> appended_;
};

}  // namespace

std::string OriginOfView(const std::string& name, const GrantedSql& view) {
  std::string origin = view.terms;
  AppendField(origin, name);
  for (const auto& table : view.data->catalog.tables) {
    AppendField(origin, stores::Contents(view.data->catalog, table.first).Origin());
  }
  return origin;
}

stores::ViewStore LoadView(const std::string& name, const GrantedSql& view, const stores::JobResources& resources,
                           const std::optional<UnreadableFile>& suspect, const stores::OnProgress& on_progress) {
  return ViewLoader(name, view, resources).Load(suspect, on_progress);
}

}  // namespace duckseal::roles

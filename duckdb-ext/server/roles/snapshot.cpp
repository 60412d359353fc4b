#include "server/roles/snapshot.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "server/roles/row_order.hpp"
#include "stores/job_database.hpp"
#include "stores/own_column.hpp"

namespace duckseal::roles {
namespace {

[[noreturn]] void RefuseWithdrawn(const std::string& name, uint64_t revision) {
  throw SqlError("72000", Quoted(name) + " can no longer be read at revision " + std::to_string(revision) +
                              ", since the data owner has erased rows or changed keys. Start a new transaction, which "
                              "gets the new revision as soon as the server has loaded it");
}

}  // namespace

Snapshot::Snapshot(DatabaseState& state, const std::string& folder, const Grant& grant, const Snapshot* earlier)
    : state_(state),
      folder_(folder),
      outline_(grant.Outline()),
      queries_(grant.queries),
      expects_lists_(grant.expects_lists) {
  auto catalog = std::make_shared<Catalog>(grant.own.catalog);
  catalog->digest = grant.Digest();  // Views of files are cached by it, and they depend on all of the grant.
  catalog_ = std::move(catalog);
  for (const std::string& table : grant.resident) {
    resident_[table].contents = stores::Contents(*catalog_, table).Digest();
  }
  for (const auto& [name, granted] : grant.views) {
    View& view = views_[name];
    view.columns = granted.definition.columns;
    view.description = granted.definition.description;
    view.tables_beneath = granted.definition.reads.tables;
    view.columns_beneath = granted.definition.columns_read;
  }
  if (earlier != nullptr) {
    outline_number_ = earlier->outline_number_ + (earlier->outline_ == outline_ ? 0 : 1);
    const std::lock_guard lock(earlier->mutex_);
    for (const auto& [table, before] : earlier->resident_) {
      const auto now = resident_.find(table);
      if (now == resident_.end() || now->second.contents != before.contents) continue;
      const bool will_be_released = catalog_->tables.at(table).purged > earlier->catalog_->revision;
      if (!will_be_released) now->second.store = before.store;
    }
  }
  edition_ = state_.datasets.AddEdition({folder, catalog_});
}

Snapshot::~Snapshot() { state_.datasets.RemoveEdition(edition_); }

bool Snapshot::LacksRows(const std::string& view) const {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<AttachedStore>& store = views_.at(view).store;
  return (!store || store->IsDamaged()) && withdrawn_.relations.count(view) == 0;
}

void Snapshot::AttachStoresTo(const std::shared_ptr<RoleEngine>& engine) {
  const std::lock_guard lock(mutex_);  // So that none is released meanwhile.
  for (auto& [name, view] : views_) {
    if (view.store) view.store->AttachTo(engine);
  }
  for (auto& [name, table] : resident_) {
    if (table.store) table.store->AttachTo(engine);
  }
}

void Snapshot::TakeViews(const stores::ViewStores& views, const std::shared_ptr<RoleEngine>& engine) {
  for (auto& [name, view] : views_) {
    // Plans show these names. Each snapshot has new ones, so they do not tell whether a view was loaded again.
    if (!LacksRows(name)) continue;
    const std::string attached_name = "view_" + std::to_string(edition_) + "_" + std::to_string(views_taken_++);
    const stores::ViewStore& given = views.at(name);
    std::shared_ptr<AttachedStore> attached;
    std::string problem = given.problem;
    try {
      if (given.IsLoaded()) attached = std::make_shared<AttachedStore>(state_, given.store, attached_name, engine);
    } catch (const std::exception& error) {
      problem = stores::ReasonOf(error);
    }
    const std::lock_guard lock(mutex_);
    if (withdrawn_.relations.count(name) > 0) continue;
    view.store.swap(attached);
    view.rows = given.rows;
    view.is_sorted = given.is_sorted;
    view.problem = std::move(problem);
  }
}

std::map<std::string, std::string> Snapshot::Faults() const {
  std::map<std::string, std::string> faults;
  for (const auto& table : catalog_->tables) {
    if (const auto file = state_.unreadable.FirstOf(*catalog_, table.first)) {
      faults[table.first] = ProblemWith(*file);
    }
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [name, view] : views_) {
    if (!view.store) faults[name] = view.problem;
  }
  for (const std::string& name : withdrawn_.relations) faults.erase(name);  // Their files are meant to be gone.
  return faults;
}

std::vector<Column> Snapshot::ColumnsOf(const std::string& name) const {
  if (const auto view = views_.find(name); view != views_.end()) return view->second.columns;
  const Catalog::Table& table = catalog_->tables.at(name);
  std::vector<Column> columns;
  columns.reserve(table.columns.size());
  for (const std::string& column : table.columns) columns.push_back({column, table.types.at(column)});
  return columns;
}

std::string Snapshot::DescriptionOf(const std::string& name, size_t column) const {
  if (const auto view = views_.find(name); view != views_.end()) return column == 0 ? view->second.description : "";
  const Catalog::Table& table = catalog_->tables.at(name);
  if (column == 0) return table.comment;
  if (column > table.columns.size()) return "";
  const auto comment = table.column_comments.find(table.columns[column - 1]);
  return comment == table.column_comments.end() ? "" : comment->second;
}

std::vector<std::string> Snapshot::Names() const {
  std::vector<std::string> names;
  names.reserve(catalog_->tables.size() + views_.size());
  for (const auto& table : catalog_->tables) names.push_back(table.first);
  for (const auto& view : views_) names.push_back(view.first);
  return names;
}

/// Its revision stays 0, since a party's would tell of changes to that party's other tables.
bool Snapshot::IsOfAgreement() const { return catalog_->revision == 0; }

ColumnsByTable Snapshot::Beneath(const ColumnsByTable& reads) const {
  ColumnsByTable beneath;
  for (const auto& [name, view] : views_) {
    if (reads.count(name) > 0) AddColumns(beneath, view.columns_beneath);
  }
  return beneath;
}

void Snapshot::Require(const Selection& selection) const {
  // Without a revision's number, parts could be of different rows.
  if (IsOfAgreement() && (selection.revision || selection.shard)) {
    throw SqlError("0A000", "an agreement has no revisions and no shards. Reset duckseal_revision and duckseal_shard");
  }
  if (selection.revision > catalog_->revision) {
    throw SqlError("57P03", "duckseal_revision is " + std::to_string(*selection.revision) +
                                ", and this transaction has only revision " + std::to_string(catalog_->revision) +
                                ". Try again in a new one, later or on another replica");
  }
  if (!selection.shard) return;
  const std::vector<std::string> names = Names();
  if (std::none_of(names.begin(), names.end(), [&](const std::string& name) { return selection.Splits(name); })) {
    throw SqlError("42P01", "duckseal_shard names the table " + Quoted(selection.shard->table) +
                                ", which does not exist. Write its name without quotes or a schema");
  }
}

void Snapshot::Withdraw(const Purges& purges) {
  const auto is_purged = [&](const std::string& table) {
    const auto found = purges.find(table);
    return found != purges.end() && found->second > catalog_->revision;
  };
  const auto has_purged = [&](const std::set<std::string>& tables) {
    return std::any_of(tables.begin(), tables.end(), is_purged);
  };
  // Detaching takes time, so these outlive the lock.
  std::vector<std::shared_ptr<AttachedStore>> taken;
  const auto take = [&](std::shared_ptr<AttachedStore>& store) {
    if (store) taken.emplace_back(std::move(store))->Release();
  };
  const std::lock_guard lock(mutex_);
  for (const auto& table : catalog_->tables) {
    if (is_purged(table.first)) withdrawn_.relations.insert(table.first);
  }
  for (auto& [name, table] : resident_) {
    if (is_purged(name)) take(table.store);
  }
  for (auto& [name, view] : views_) {
    if (!has_purged(view.tables_beneath)) continue;
    withdrawn_.relations.insert(name);
    take(view.store);
  }
  for (const auto& [name, query] : queries_) {
    if (has_purged(query.definition.reads.tables)) withdrawn_.queries.insert(name);
  }
}

void Snapshot::RequireNotWithdrawn(const Reads& reads) const {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : reads.relations) {
    if (withdrawn_.relations.count(name) > 0) RefuseWithdrawn(name, catalog_->revision);
  }
  for (const std::string& name : reads.queries) {
    if (withdrawn_.queries.count(name) > 0) RefuseWithdrawn(name, catalog_->revision);
  }
}

std::optional<std::string> Snapshot::StoreOf(const std::string& table) const {
  const std::lock_guard lock(mutex_);
  const auto found = resident_.find(table);
  if (found == resident_.end() || !found->second.store || found->second.store->IsDamaged()) return std::nullopt;
  return found->second.store->Query();
}

/// Allowing an earlier one while the tables beneath are the same would tell whether they are.
void Snapshot::RequireOwnRevision(const std::string& what, const Selection& selection) const {
  Require(selection);
  if (selection.revision.value_or(catalog_->revision) == catalog_->revision) return;
  throw SqlError("72000", what + " can be read only at the server's revision, which is " +
                              std::to_string(catalog_->revision) + ". Set duckseal_revision to that, or reset it");
}

const GrantedSql& Snapshot::ApprovedQuery(const std::string& name, const Selection& selection) const {
  const auto found = queries_.find(name);
  if (found == queries_.end()) {
    throw SqlError("42883",
                   "there is no approved query " + Quoted(name) + " in the revision that this transaction reads");
  }
  RequireOwnRevision("approved query " + Quoted(name), selection);
  RequireNotWithdrawn({{}, {name}});
  return found->second;
}

/// A shard is a stretch of the sorted rows, so every replica makes the same, whichever appends it has seen apart.
std::string Snapshot::QueryOfView(const std::string& name, const Selection& selection) const {
  RequireOwnRevision("view " + Quoted(name), selection);
  const std::lock_guard lock(mutex_);
  const View& view = views_.at(name);
  if (withdrawn_.relations.count(name) > 0) RefuseWithdrawn(name, catalog_->revision);
  if (!view.store) {
    const char* const advice =
        IsOfAgreement()
            ? "Nobody is told why. A pinned table may have changed; if not, ask "
              "each party to mend its files with `duckseal push --repair`, and to try it with `duckseal owner preview`"
            : "Ask the data owner, who has the reason";
    throw SqlError("55000", "view " + Quoted(name) + " could not be loaded. " + advice);
  }
  if (view.store->IsDamaged()) {
    throw SqlError("58030", "the host has changed the store of view " + Quoted(name) +
                                ", which is being loaded again. Try again later, in a new transaction");
  }
  if (!selection.shard || !selection.Splits(name)) return view.store->Query();
  const auto [first, end] = selection.shard->ShareOf(view.rows);
  const std::string order = view.is_sorted ? "" : OrderByAll(view.columns, SqlName(stores::OwnColumnOf(*catalog_)));
  return "FROM (" + view.store->Query() + order + " LIMIT " + std::to_string(end - first) + " OFFSET " +
         std::to_string(first) + ")";
}

std::string Snapshot::QueryOf(const std::string& table, const Selection& selection) const {
  if (views_.count(table) > 0) return QueryOfView(table, selection);
  Require(selection);
  const uint64_t revision = selection.revision.value_or(catalog_->revision);
  const auto found = catalog_->tables.find(table);
  if (found == catalog_->tables.end()) {
    throw SqlError("42P01", "table " + Quoted(table) + " is not in the revision that this transaction reads");
  }
  RequireNotWithdrawn({{table}, {}});
  const Catalog::Table& entry = found->second;
  if (revision < entry.since) {
    throw SqlError("72000", "table " + Quoted(table) + " cannot be read at revision " + std::to_string(revision) +
                                ", since it was made or changed at revision " + std::to_string(entry.since) +
                                ". Set duckseal_revision to that or a later one");
  }
  const bool is_sharded = selection.shard && selection.Splits(table);
  const auto is_later = [&](const auto& file) { return file.second.came > revision; };
  const bool is_partial = is_sharded || std::any_of(entry.files.begin(), entry.files.end(), is_later);
  if (const auto store = is_partial ? std::nullopt : StoreOf(table)) return *store;
  // A scan would send the rows of the other files before it came to this one.
  if (const auto file = Files().Repeat(table)) throw SqlError("58030", ProblemWith(*file));
  if (!is_partial) return Datasets::TableQuery(*catalog_, table, edition_);
  const Shard shard = is_sharded ? *selection.shard : Shard();
  return Datasets::TableQuery(*catalog_, table, edition_, SelectFiles(entry, revision, shard));
}

std::map<std::string, std::shared_ptr<const ScratchFile>> Snapshot::Stores() const {
  std::map<std::string, std::shared_ptr<const ScratchFile>> files;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, view] : views_) {
    if (view.store) files[name] = view.store->File();
  }
  for (const auto& [name, table] : resident_) {
    if (table.store) files[name] = table.store->File();
  }
  return files;
}

bool Snapshot::SwitchTo(const stores::Store& store, const std::shared_ptr<RoleEngine>& engine) {
  const auto found = resident_.find(store.table);
  if (found == resident_.end() || found->second.contents != store.contents.Digest()) return false;
  if (StoreOf(store.table)) return true;
  auto attached = std::make_shared<AttachedStore>(state_, store, "resident_" + Hex(RandomBytes(8)), engine);
  const std::lock_guard lock(mutex_);
  if (withdrawn_.relations.count(store.table) > 0) return false;
  found->second.store.swap(attached);
  return true;
}

void Snapshot::LeaveStoreOf(const std::string& table) {
  std::shared_ptr<AttachedStore> left;  // Detaching takes time, so it outlives the lock.
  const std::lock_guard lock(mutex_);
  if (const auto found = resident_.find(table); found != resident_.end()) left.swap(found->second.store);
}

}  // namespace duckseal::roles

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "core/base/text.hpp"
#include "engine/api.hpp"
#include "server/roles/attached_store.hpp"
#include "server/roles/file_checks.hpp"
#include "server/roles/grant.hpp"
#include "stores/view_store.hpp"

namespace duckseal::roles {

/// What an analyst's settings narrow a query to.
struct Selection {
  std::optional<uint64_t> revision;
  std::optional<Shard> shard;

  bool Splits(const std::string& table) const { return shard && Lower(shard->table) == Lower(table); }
};

/// What a statement takes from a snapshot.
struct Reads {
  /// Tables and views.
  std::set<std::string> relations;
  std::set<std::string> queries;
};

/// A role's tables, views and approved queries under one grant.
/// They can be read for as long as it lives, whatever the owner has sent since, unless that was a purge.
class Snapshot {
 public:
  /// Takes over those stores of `earlier`, which may be null, whose tables have not changed. Its views have no rows
  /// yet.
  Snapshot(DatabaseState& state, const std::string& folder, const Grant& grant, const Snapshot* earlier);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Its digest is the grant's.
  const std::shared_ptr<const Catalog>& Tables() const { return catalog_; }
  /// It grows when tables, views, queries or columns come.
  uint64_t OutlineNumber() const { return outline_number_; }
  /// Of its tables and views.
  std::vector<std::string> Names() const;
  bool Has(const std::string& name) const { return catalog_->tables.count(name) + views_.count(name) > 0; }
  /// Of a table or view, whether or not it can be read.
  std::vector<Column> ColumnsOf(const std::string& name) const;
  /// Of a table or view with 0, and else of its column with that number. It is empty if there is none. A view has
  /// nothing of what is said of the tables beneath it.
  std::string DescriptionOf(const std::string& name, size_t column) const;
  const GrantedSqlByName& ApprovedQueries() const { return queries_; }
  bool ExpectsLists() const { return expects_lists_; }
  /// What the views among these tables and views read.
  ColumnsByTable Beneath(const ColumnsByTable& reads) const;
  /// Throws if there is no such query, or it cannot run at that revision.
  const GrantedSql& ApprovedQuery(const std::string& name, const Selection& selection) const;
  /// Throws unless this snapshot has the revision and the table.
  void Require(const Selection& selection) const;
  /// Throws if the table or view has failed, or cannot be read at that revision.
  std::string QueryOf(const std::string& table, const Selection& selection) const;

  /// Withdraws each table that was purged after this snapshot's revision, with the views and approved queries above it.
  /// Their stores are released at once, even if a query has them open.
  void Withdraw(const Purges& purges);
  /// Throws if any of them has been withdrawn.
  void RequireNotWithdrawn(const Reads& reads) const;

  /// The files of its views and loaded resident tables, by their names.
  std::map<std::string, std::shared_ptr<const ScratchFile>> Stores() const;

  FileChecks Files() const { return {state_, folder_, *catalog_, edition_}; }
  /// Why each table or view that has failed cannot be read, by name. This is for the owner alone.
  std::map<std::string, std::string> Faults() const;

  // One call of these three at a time. Only the first needs an engine.
  void AttachStoresTo(const std::shared_ptr<RoleEngine>& engine);
  /// For those of its views that have no rows, or have lost them.
  void TakeViews(const stores::ViewStores& views, const std::shared_ptr<RoleEngine>& engine);
  /// Queries that are bound from now on read that table from the store. Returns false, and does nothing, for a store
  /// with other contents than the table's.
  bool SwitchTo(const stores::Store& store, const std::shared_ptr<RoleEngine>& engine);
  /// Those that are running finish on the store.
  void LeaveStoreOf(const std::string& table);

 private:
  struct Resident {
    /// The digest that a store has to have.
    std::string contents;
    std::shared_ptr<AttachedStore> store;
  };

  struct View {
    std::vector<Column> columns;
    std::string description;
    std::set<std::string> tables_beneath;
    ColumnsByTable columns_beneath;
    /// Null while it has a problem, and once it is withdrawn. `mutex_` guards these four.
    std::shared_ptr<AttachedStore> store;
    uint64_t rows = 0;
    bool is_sorted = true;
    std::string problem;
  };

  bool IsOfAgreement() const;
  void RequireOwnRevision(const std::string& what, const Selection& selection) const;
  std::string QueryOfView(const std::string& name, const Selection& selection) const;
  bool LacksRows(const std::string& view) const;
  std::optional<std::string> StoreOf(const std::string& table) const;

  DatabaseState& state_;
  const std::string folder_;
  std::shared_ptr<const Catalog> catalog_;
  const std::string outline_;
  uint64_t outline_number_ = 0;
  const GrantedSqlByName queries_;
  const bool expects_lists_;
  std::map<std::string, View> views_;
  uint64_t edition_ = 0;
  size_t views_taken_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Resident> resident_;
  Reads withdrawn_;
};

}  // namespace duckseal::roles

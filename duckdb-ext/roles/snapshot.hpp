#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "roles/evaluator.hpp"
#include "roles/grant.hpp"
#include "sql/api.hpp"

namespace duckseal::roles {

/// What an analyst's settings narrow a query to.
struct Selection {
  std::optional<uint64_t> revision;
  std::optional<Shard> shard;

  bool Splits(const std::string& table) const { return shard && Lower(shard->table) == Lower(table); }
};

/// A role's tables, views and approved queries under one grant.
/// They can be read for as long as it lives, whatever the owner has sent since.
class Snapshot {
 public:
  /// Takes over those stores of `earlier`, which may be null, whose tables have not changed.
  Snapshot(OwnInstance& instance, const std::string& folder, const Grant& grant, const ViewStores& views,
           const Snapshot* earlier);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Its digest is the grant's.
  const std::shared_ptr<const Catalog>& Tables() const { return catalog_; }
  const std::string& Outline() const { return outline_; }
  /// Of its tables and views.
  std::vector<std::string> Names() const;
  const Derivations& ApprovedQueries() const { return queries_; }
  /// Throws if there is no such query, or it cannot run at that revision.
  const Derivation& ApprovedQuery(const std::string& name, const Selection& selection) const;
  /// Throws unless this snapshot has the revision and the table.
  void Require(const Selection& selection) const;
  /// Throws if the table cannot be read at that revision.
  std::string QueryOf(const std::string& table, const Selection& selection) const;

  /// Queries that are bound from now on read that table from the store. Returns false, and does nothing, for a store
  /// with other contents than the table's.
  bool SwitchTo(const resident::Store& store);

 private:
  class AttachedStore;

  struct Resident {
    /// The digest that a store has to have.
    std::string contents;
    std::shared_ptr<const AttachedStore> store;
  };

  struct View {
    std::shared_ptr<const AttachedStore> store;
    uint64_t rows = 0;
  };

  void RequireOwnRevision(const std::string& what, const Selection& selection) const;
  std::string QueryOfView(const std::string& name, const Selection& selection) const;
  std::optional<std::string> StoreOf(const std::string& table) const;

  OwnInstance& instance_;
  std::shared_ptr<const Catalog> catalog_;
  const std::string outline_;
  const Derivations queries_;
  std::map<std::string, View> views_;
  uint64_t edition_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Resident> resident_;
};

}  // namespace duckseal::roles

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "stores/load_queue.hpp"

namespace duckseal::stores {

/// The database in which a role's queries run.
class StoreReader {
 public:
  virtual ~StoreReader() = default;

  /// Queries that are bound from now on read that table from the store. Returns false, and does nothing, for a store
  /// with other contents than the table's.
  virtual bool SwitchTo(const Store& store) = 0;
  /// They read it from its files again.
  virtual void LeaveStoreOf(const std::string& table) = 0;
};

/// One role's resident table, as the owner is told of it.
struct TableStatus {
  std::string role;
  std::string table;
  bool is_chosen = false;
  /// Its store is set only once the role reads from it.
  Progress progress;
};

/// Has the roles' resident tables loaded, and switches each role over as its stores get ready. Roles that see the same
/// of a table share a store, and no others do.
class TableLoads {
 public:
  explicit TableLoads(const JobResources& resources);

  /// By role. They replace all earlier ones. One that is for the server to choose is loaded once its role has queried
  /// it, or if the folder has a store of it. Returns the subjects of all their stores.
  std::set<std::string> Expect(const std::map<std::string, std::vector<TableJob>>& tables);
  /// It does not wait for a load.
  void NoteQueried(const std::string& role, const std::string& table);
  /// Has each table whose store is damaged loaded again.
  void DropDamaged();
  /// Lets a view have the room of the tables that the server has chosen, since those can do without a store. Returns
  /// false, and does nothing, if that would be less than `lacking`. Only a task of the queue may call it.
  bool GiveWay(uint64_t lacking);
  /// `database` runs that role's queries from now on.
  void Serve(const std::string& role, const std::shared_ptr<StoreReader>& database);
  std::vector<TableStatus> Status() const;
  LoadQueue& Queue() { return queue_; }

 private:
  struct Table {
    TableJob job;
    bool is_wanted = false;
    /// Why the role could not attach the store.
    std::string problem;
    bool has_switched = false;
  };

  struct Role {
    std::map<std::string, Table> tables;
    std::weak_ptr<StoreReader> database;
  };

  void SwitchWhatIsReady();

  const std::shared_ptr<StoreFolder> folder_;
  mutable std::mutex mutex_;
  std::map<std::string, Role> roles_;
  /// Last, since its thread uses the others.
  LoadQueue queue_;
};

}  // namespace duckseal::stores

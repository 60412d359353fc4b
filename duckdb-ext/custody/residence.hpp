#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "resident/keeper.hpp"
#include "roles/role_instance.hpp"

namespace duckseal::custody {

/// By role.
using Grants = std::map<std::string, std::shared_ptr<const roles::Grant>>;

/// One role's resident table, as the owner is told of it.
struct TableStatus {
  std::string role;
  std::string table;
  /// Its store is set only once the role reads from it.
  resident::Progress progress;
};

/// Has the roles' resident tables loaded, and switches each role over as its stores get ready. Roles that see the same
/// of a table share a store, and no others do.
class Residence {
 public:
  explicit Residence(const roles::Resources& each_role);

  /// Replaces all earlier grants.
  void Expect(const Grants& grants);
  /// `instance` runs that role's queries from now on.
  void Serve(const std::string& role, const std::shared_ptr<roles::RoleInstance>& instance);
  std::vector<TableStatus> Status() const;
  resident::Keeper& ItsKeeper() { return keeper_; }

 private:
  struct Table {
    std::string digest;
    /// Why the role could not attach the store.
    std::string problem;
    bool has_switched = false;
  };

  struct Role {
    std::map<std::string, Table> tables;
    std::weak_ptr<roles::RoleInstance> instance;
  };

  void SwitchWhatIsReady();

  mutable std::mutex mutex_;
  std::map<std::string, Role> roles_;
  /// Last, since its thread uses the others.
  resident::Keeper keeper_;
};

}  // namespace duckseal::custody

#pragma once

#include <memory>
#include <mutex>

#include "server/custody/health.hpp"
#include "server/roles/role_database.hpp"

namespace duckseal::custody {

/// Tells a party which files of its agreed tables the host has lost.
///
/// What an agreement's own reads meet goes to nobody, since another party's rows decide which files those are. So this
/// looks for itself with each unlock, as a role without users would.
class AgreedFiles {
 public:
  AgreedFiles(roles::Resources resources, roles::RecentEngines& engines)
      : resources_(std::move(resources)), engines_(engines) {}

  /// It waits for nothing. Null stands for no table.
  void Expect(std::shared_ptr<const roles::Grant> tables);
  /// Opens their new files, and some of the others.
  void Check();
  void Report(Health& health) const;

 private:
  const roles::Resources resources_;
  roles::RecentEngines& engines_;

  /// It comes before `mutex_`.
  std::mutex check_mutex_;
  std::shared_ptr<const roles::Grant> checked_;

  mutable std::mutex mutex_;
  std::shared_ptr<const roles::Grant> expected_;
  /// It has `checked_`, and never starts an engine.
  std::shared_ptr<roles::RoleDatabase> database_;
};

}  // namespace duckseal::custody

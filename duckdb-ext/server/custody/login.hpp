#pragma once

#include <memory>
#include <string>

#include "core/base/sql_error.hpp"
#include "server/custody/calls.hpp"
#include "server/roles/role_stores.hpp"

namespace duckseal::custody {

/// An analyst's connection, as other threads may act on it. Neither function waits.
class Interruptible {
 public:
  virtual ~Interruptible() = default;
  virtual void CancelQuery() = 0;
  /// From now on no row is sent, whether or not the query stops.
  virtual void End(StopReason reason) = 0;
};

/// An analyst's connection that the policy has let in, and the role that it has.
struct Login {
  Interruptible& connection;
  Calls& calls;
  roles::RoleStores& stores;
  std::string certificate;
  User user;
  std::shared_ptr<const Supervision> supervision;
  /// The number of its role's database.
  uint64_t lineage;
  /// It lives as long as any login has it, even after the owner has replaced it.
  std::shared_ptr<roles::RoleDatabase> database;
  /// A made-up process id and a secret, which a cancel request has to repeat.
  std::string cancel_key;
};

}  // namespace duckseal::custody

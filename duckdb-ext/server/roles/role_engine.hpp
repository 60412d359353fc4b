#pragma once

#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "server/roles/resources.hpp"

namespace duckseal::roles {

class Snapshot;

/// The confined DuckDB database in which a role's queries run. A role has one only while it is in use.
class RoleEngine {
 public:
  /// Gives the query that stands for a table, each time that a statement with the table is bound.
  using TableSource = std::function<std::string(const std::string& table)>;

  RoleEngine(const Resources& resources, const std::shared_ptr<DatabaseState>& state, const Catalog& catalog);
  ~RoleEngine() { database_.State().views.Clear(); }
  RoleEngine(const RoleEngine&) = delete;
  RoleEngine& operator=(const RoleEngine&) = delete;

  /// Ready once nothing is left of it, and the state can have another.
  std::future<void> Ending() { return ending_.get_future(); }
  /// Builds what `next` adds to the role's catalog, out of analysts' sight. It arrives when the transaction of the
  /// connection is committed.
  cxx::Connection Stage(const Snapshot& next, const Snapshot* earlier);

  /// For an analyst, and for the server's own statements.
  cxx::Connection Connect(TableSource source);
  cxx::Connection Connect() { return database_.Connect(); }
  Machine::Tenant* AsTenant() { return database_.AsTenant(); }

 private:
  cxx::Connection ConnectTo(TableSource source);

  /// It is never kept. Breaking it makes its future ready.
  std::promise<void> ending_;
  PrivateDatabase database_;
};

/// Keeps the engines that were last connected to, so that their caches and their start-up serve the next connection.
class RecentEngines {
 public:
  explicit RecentEngines(size_t most) : most_(most) {}

  void Keep(const std::shared_ptr<RoleEngine>& engine);
  void MakeRoom() { KeepAtMost(most_ - 1); }
  void Forget(const std::shared_ptr<RoleEngine>& engine);

 private:
  void KeepAtMost(size_t count);

  const size_t most_;
  std::mutex mutex_;
  /// The latest first.
  std::list<std::shared_ptr<RoleEngine>> engines_;
};

}  // namespace duckseal::roles

#pragma once

#include <memory>
#include <string>

#include "server/roles/role_engine.hpp"
#include "stores/store.hpp"

namespace duckseal::roles {

/// A store that a snapshot has. It is attached to the role's engine, whenever there is one, for as long as it lives.
class AttachedStore {
 public:
  /// It takes a name and a share in the file of its own, since another snapshot may have the same store. `engine` may
  /// be null.
  AttachedStore(DatabaseState& state, stores::StoreFile store, std::string name,
                const std::shared_ptr<RoleEngine>& engine);
  ~AttachedStore();
  AttachedStore(const AttachedStore&) = delete;
  AttachedStore& operator=(const AttachedStore&) = delete;

  /// For a new engine. One that turns out to be damaged is passed over.
  void AttachTo(const std::shared_ptr<RoleEngine>& engine);
  bool IsDamaged() const { return store_.file->IsDamaged(); }
  std::string Query() const { return store_.QueryIn(store_.name); }
  std::shared_ptr<const ScratchFile> File() const { return store_.file; }
  /// DuckDB keeps the file open for each transaction that has read it, even after DETACH.
  void Release() const { store_.file->Release(); }

 private:
  DatabaseState& state_;
  stores::StoreFile store_;
  std::weak_ptr<RoleEngine> engine_;
};

}  // namespace duckseal::roles

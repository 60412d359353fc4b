#include "server/roles/attached_store.hpp"

namespace duckseal::roles {

AttachedStore::AttachedStore(DatabaseState& state, stores::StoreFile store, std::string name,
                             const std::shared_ptr<RoleEngine>& engine)
    : state_(state), store_(std::move(store)) {
  store_.name = std::move(name);
  store_.file = store_.file->Copy();
  if (engine) AttachTo(engine);
}

void AttachedStore::AttachTo(const std::shared_ptr<RoleEngine>& engine) try {
  cxx::Connection connection = engine->Connect();
  Run(connection, store_.Offer(state_.stores, store_.name));
  engine_ = engine;
} catch (const std::exception&) {
  state_.stores.Remove(store_.Path());
  if (!IsDamaged()) throw;
}

AttachedStore::~AttachedStore() {
  state_.stores.Remove(store_.Path());
  try {
    const std::shared_ptr<RoleEngine> engine = engine_.lock();
    if (!engine) return;
    cxx::Connection connection = engine->Connect();
    Run(connection, "DETACH " + store_.name);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory; it goes with the engine
  }
}

}  // namespace duckseal::roles

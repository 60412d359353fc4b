#include "custody/view_loads.hpp"

#include "base/host_log.hpp"
#include "base/text.hpp"

namespace duckseal::custody {
namespace {

struct NoLongerAllowed {};

}  // namespace

/// A role that has gone meanwhile is passed over.
template <class Change>
void ViewLoads::Update(const std::string& role, const Change& change) {
  const std::lock_guard lock(mutex_);
  if (const auto found = roles_.find(role); found != roles_.end()) change(found->second);
}

void ViewLoads::Expect(const Grants& grants) {
  std::map<std::string, Role> roles;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, grant] : grants) {
    if (grant->views.empty()) continue;
    Role& before = roles_[name];
    Role& role = roles[name] = {"", {}, before.is_waiting, before.status};
    role.status.role = name;
    for (const auto& [view_name, view] : grant->views) {
      role.terms += view.terms;
      role.stores[{view_name, view.contents}] = before.stores[{view_name, view.contents}];
    }
    if (role.terms != before.terms) role.status.problem.clear();
  }
  roles_.swap(roles);
}

std::optional<roles::ViewStore> ViewLoads::FindOne(const std::string& role, const std::string& name,
                                                   const roles::Derivation& view) const {
  const std::lock_guard lock(mutex_);
  const auto found = roles_.find(role);
  if (found == roles_.end()) return std::nullopt;
  const auto store = found->second.stores.find({name, view.contents});
  return store == found->second.stores.end() ? std::nullopt : store->second;
}

std::optional<roles::ViewStores> ViewLoads::Find(const std::string& role, const roles::Grant& grant) const {
  roles::ViewStores stores;
  for (const auto& [name, view] : grant.views) {
    const std::optional<roles::ViewStore> store = FindOne(role, name, view);
    if (!store) return std::nullopt;
    stores[name] = *store;
  }
  return stores;
}

void ViewLoads::Start(const std::string& role, std::function<void()> attempt) {
  Update(role, [&](Role& state) {
    if (state.is_waiting) return;
    keeper_.RunFirst([this, role, attempt = std::move(attempt)] { Attempt(role, attempt); });
    state.is_waiting = state.status.is_loading = true;
  });
}

void ViewLoads::Attempt(const std::string& role, const std::function<void()>& attempt) noexcept try {
  Update(role, [](Role& state) { state.is_waiting = false; });
  const auto end = [&](Role& state) {
    state.status.is_loading = state.is_waiting;
    state.status.view.clear();
  };
  try {
    attempt();
    Update(role, end);
  } catch (const NoLongerAllowed&) {
    Update(role, end);
  } catch (const std::exception& error) {
    Update(role, [&](Role& state) {
      end(state);
      state.status.problem = error.what();
    });
    LogToHost("a role's views could not be loaded. `duckseal owner status` says why");
  }
  on_end_();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the role stays behind, and the owner sees that
}

roles::ViewStores ViewLoads::Load(const std::string& role, const roles::Grant& grant,
                                  const std::function<bool()>& is_allowed) {
  roles::ViewStores stores;
  for (const auto& [name, view] : grant.views) {
    const auto on_progress = [&, &name = name](double done) {
      if (!is_allowed()) throw NoLongerAllowed();
      Update(role, [&](Role& state) { std::tie(state.status.view, state.status.done) = std::tie(name, done); });
    };
    try {
      const std::optional<roles::ViewStore> loaded = FindOne(role, name, view);
      stores[name] = loaded ? *loaded : roles::Evaluator(view, keeper_.Place(), on_progress).LoadView(name);
    } catch (const std::exception& error) {
      if (!is_allowed()) throw NoLongerAllowed();
      throw Error("view " + Quoted(name) + ": " + resident::ReasonOf(error));
    }
    const std::pair key(name, view.contents);
    Update(role, [&](Role& state) {
      if (state.stores.count(key) > 0) state.stores[key] = stores[key.first];
    });
  }
  return stores;
}

void ViewLoads::ClearProblem(const std::string& role) {
  Update(role, [](Role& state) { state.status.problem.clear(); });
}

bool ViewLoads::IsLoading(const std::string& role) const {
  const std::lock_guard lock(mutex_);
  const auto found = roles_.find(role);
  return found != roles_.end() && found->second.status.is_loading;
}

std::vector<ViewsStatus> ViewLoads::Status() const {
  std::vector<ViewsStatus> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, role] : roles_) {
    ViewsStatus& status = all.emplace_back(role.status);
    for (const auto& [key, loaded] : role.stores) status.bytes += loaded ? loaded->store.file->Size() : 0;
  }
  return all;
}

}  // namespace duckseal::custody

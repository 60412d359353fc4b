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
    Role& role = roles[name] = {"", {}, before.is_waiting, before.status, before.retry};
    role.status.role = name;
    for (const auto& [view_name, view] : grant->views) {
      role.terms += view.terms;
      role.views[{view_name, view.contents}] = before.views[{view_name, view.contents}];
    }
    if (role.terms != before.terms) role.status.problem.clear();
  }
  roles_.swap(roles);
}

ViewLoads::View ViewLoads::FindOne(const std::string& role, const std::string& name,
                                   const roles::Derivation& view) const {
  const std::lock_guard lock(mutex_);
  const auto found = roles_.find(role);
  if (found == roles_.end()) return {};
  const auto known = found->second.views.find({name, view.contents});
  return known == found->second.views.end() ? View() : known->second;
}

std::optional<roles::ViewStores> ViewLoads::Find(const std::string& role, const roles::Grant& grant) const {
  roles::ViewStores stores;
  for (const auto& [name, view] : grant.views) {
    const View known = FindOne(role, name, view);
    if (!known.outcome || known.IsToBeTried()) return std::nullopt;
    stores[name] = *known.outcome;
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
    LogToHost("a role could not be brought up to date. `duckseal owner status` says why");
  }
  PlanRetry(role, attempt);
  on_end_();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the role stays behind, and the owner sees that
}

/// Only the errand that `retry` names starts an attempt, so that the errands do not multiply.
void ViewLoads::PlanRetry(const std::string& role, const std::function<void()>& attempt) {
  Update(role, [&](Role& state) {
    const auto never = resident::Clock::time_point::max();
    auto time = never;
    for (const auto& [key, view] : state.views) {
      if (view.HasFailed()) time = std::min(time, view.back_off.End());
    }
    time = std::max(time, resident::Clock::now() + resident::BackOff::kShortest);
    if (time >= state.retry.value_or(never)) return;
    keeper_.RunAt(time, [this, role, attempt, time] {
      bool is_planned = false;
      Update(role, [&](Role& now) {
        is_planned = now.retry == time;
        if (is_planned) now.retry.reset();
      });
      if (is_planned) Start(role, attempt);
    });
    state.retry = time;
  });
}

roles::ViewStore ViewLoads::LoadOne(const std::string& name, const roles::Derivation& view, const View& known,
                                    const resident::OnProgress& on_progress) const try {
  const std::optional<UnreadableFile> suspect = known.outcome ? known.outcome->unreadable : std::nullopt;
  return roles::Evaluator(view, keeper_.Place(), on_progress).LoadView(name, suspect);
} catch (const std::exception& error) {
  return {{}, 0, resident::ReasonOf(error), std::nullopt};
}

roles::ViewStores ViewLoads::Load(const std::string& role, const roles::Grant& grant,
                                  const std::function<bool()>& is_allowed) {
  roles::ViewStores stores;
  for (const auto& [name, view] : grant.views) {
    View known = FindOne(role, name, view);
    if (known.outcome && !known.IsToBeTried()) {
      stores[name] = *known.outcome;
      continue;
    }
    const resident::Clock::time_point began = resident::Clock::now();
    const roles::ViewStore& outcome = stores[name] = LoadOne(name, view, known, [&, &name = name](double done) {
      if (!is_allowed()) throw NoLongerAllowed();
      Update(role, [&](Role& state) { std::tie(state.status.view, state.status.done) = std::tie(name, done); });
    });
    if (!outcome.IsLoaded()) {
      if (!is_allowed()) throw NoLongerAllowed();
      if (!known.HasFailed()) LogToHost("a view could not be loaded. `duckseal owner status` says why");
      known.back_off.NoteFailure(began);
    }
    known.outcome = outcome;
    const std::pair key(name, view.contents);
    Update(role, [&](Role& state) {
      if (state.views.count(key) > 0) state.views[key] = known;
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
    for (const auto& [key, view] : role.views) {
      if (view.outcome && view.outcome->IsLoaded()) status.bytes += view.outcome->store.file->Size();
    }
  }
  return all;
}

}  // namespace duckseal::custody

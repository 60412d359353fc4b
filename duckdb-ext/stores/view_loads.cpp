#include "stores/view_loads.hpp"

#include "core/base/host_log.hpp"
#include "core/base/text.hpp"

namespace duckseal::stores {
namespace {

struct NoLongerAllowed {};

}  // namespace

/// A role that has gone meanwhile is passed over.
template <class Change>
void ViewLoads::Update(const std::string& role, const Change& change) {
  const std::lock_guard lock(mutex_);
  if (const auto found = roles_.find(role); found != roles_.end()) change(found->second);
}

void ViewLoads::Expect(const std::map<std::string, ViewJobs>& views) {
  std::map<std::string, Role> roles;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, its_views] : views) {
    if (its_views.empty()) continue;
    Role& before = roles_[name];
    Role& role = roles[name] = {"", {}, before.is_waiting, before.status, before.retry};
    role.status.role = name;
    for (const auto& [view_name, view] : its_views) {
      role.terms += view.terms;
      role.views[{view_name, view.contents}] = before.views[{view_name, view.contents}];
    }
    if (role.terms != before.terms) role.status.problem.clear();
  }
  roles_.swap(roles);
}

ViewLoads::View ViewLoads::FindOne(const std::string& role, const std::string& name, const ViewJob& view) const {
  const std::lock_guard lock(mutex_);
  const auto found = roles_.find(role);
  if (found == roles_.end()) return {};
  const auto known = found->second.views.find({name, view.contents});
  return known == found->second.views.end() ? View() : known->second;
}

std::optional<ViewStores> ViewLoads::Find(const std::string& role, const ViewJobs& views) const {
  ViewStores stores;
  for (const auto& [name, view] : views) {
    const View known = FindOne(role, name, view);
    if (!known.outcome || known.IsToBeTried()) return std::nullopt;
    stores[name] = *known.outcome;
  }
  return stores;
}

void ViewLoads::Start(const std::string& role, std::function<void()> attempt) {
  Update(role, [&](Role& state) {
    if (state.is_waiting) return;
    queue_.RunFirst([this, role, attempt = std::move(attempt)] { Attempt(role, attempt); });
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

/// Only the task that `retry` names starts an attempt, so that the tasks do not multiply.
void ViewLoads::PlanRetry(const std::string& role, const std::function<void()>& attempt) {
  Update(role, [&](Role& state) {
    const auto never = Clock::time_point::max();
    auto time = never;
    for (const auto& [key, view] : state.views) {
      if (view.HasFailed()) time = std::min(time, view.back_off.End());
    }
    time = std::max(time, Clock::now() + BackOff::kShortest);
    if (time >= state.retry.value_or(never)) return;
    queue_.RunAt(time, [this, role, attempt, time] {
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

ViewStore ViewLoads::LoadOne(const ViewJob& view, const View& known, const OnProgress& on_progress) try {
  const std::optional<UnreadableFile> suspect = known.outcome ? known.outcome->unreadable : std::nullopt;
  return view.run(suspect, on_progress);
} catch (const std::exception& error) {
  return {{}, 0, true, 0, ReasonOf(error), std::nullopt};
}

ViewStores ViewLoads::Load(const std::string& role, const ViewJobs& views, const std::function<bool()>& is_allowed) {
  ViewStores stores;
  for (const auto& [name, view] : views) {
    View known = FindOne(role, name, view);
    if (known.outcome && !known.IsToBeTried()) {
      stores[name] = *known.outcome;
      continue;
    }
    const Clock::time_point began = Clock::now();
    const ViewStore& outcome = stores[name] = LoadOne(view, known, [&, &name = name](double done) {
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
      if (!view.outcome || !view.outcome->IsLoaded()) continue;
      status.bytes += view.outcome->store.file->Size();
      status.files_read += view.outcome->files_read;
    }
  }
  return all;
}

}  // namespace duckseal::stores

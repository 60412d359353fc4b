#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "custody/residence.hpp"

namespace duckseal::custody {

/// One role's views, as the owner is told of them.
struct ViewsStatus {
  std::string role;
  bool is_loading = false;
  /// The one that is being loaded, and how far it is.
  std::string view;
  double done = 0;
  /// Of those that are loaded.
  uint64_t bytes = 0;
  /// Why the last attempt did not bring the role to its grant. It stays during the next. A view that has failed does
  /// not hold the role back, and is a `Fault` instead.
  std::string problem;
};

/// Loads the roles' views on the keeper's thread, and keeps each store while a grant needs it. No two roles share one.
/// A view that fails is tried again at growing intervals, and at each attempt once the file that failed it is back.
class ViewLoads {
 public:
  /// `on_end` is called on that thread after each attempt.
  ViewLoads(resident::Keeper& keeper, std::function<void()> on_end) : keeper_(keeper), on_end_(std::move(on_end)) {}

  /// Replaces all earlier grants.
  void Expect(const Grants& grants);
  /// Nothing, if one of the grant's views is to be tried.
  std::optional<roles::ViewStores> Find(const std::string& role, const roles::Grant& grant) const;

  /// Has `attempt` run in the background, unless one for that role is still waiting. What it throws is the problem.
  /// It runs again while a view has failed.
  void Start(const std::string& role, std::function<void()> attempt);
  /// For an attempt. It loads those that are to be tried, and throws as soon as the grant is no longer allowed.
  roles::ViewStores Load(const std::string& role, const roles::Grant& grant, const std::function<bool()>& is_allowed);
  void ClearProblem(const std::string& role);

  bool IsLoading(const std::string& role) const;
  std::vector<ViewsStatus> Status() const;

 private:
  struct View {
    /// Empty until it has been tried.
    std::optional<roles::ViewStore> outcome;
    resident::BackOff back_off;

    bool HasFailed() const { return outcome && !outcome->IsLoaded(); }
    /// Looking whether a file is back costs little, so that need not wait.
    bool IsToBeTried() const { return !outcome || (HasFailed() && (outcome->unreadable || back_off.IsOver())); }
  };

  struct Role {
    /// Of all its views together.
    std::string terms;
    /// By each view's name and contents.
    std::map<std::pair<std::string, std::string>, View> views;
    bool is_waiting = false;
    ViewsStatus status;
    /// When the keeper will start the next attempt.
    std::optional<resident::Clock::time_point> retry;
  };

  template <class Change>
  void Update(const std::string& role, const Change& change);
  View FindOne(const std::string& role, const std::string& name, const roles::Derivation& view) const;
  roles::ViewStore LoadOne(const std::string& name, const roles::Derivation& view, const View& known,
                           const resident::OnProgress& on_progress) const;
  void PlanRetry(const std::string& role, const std::function<void()>& attempt);
  void Attempt(const std::string& role, const std::function<void()>& attempt) noexcept;

  resident::Keeper& keeper_;
  const std::function<void()> on_end_;
  mutable std::mutex mutex_;
  /// Those that have views.
  std::map<std::string, Role> roles_;
};

}  // namespace duckseal::custody

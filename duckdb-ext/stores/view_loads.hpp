#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "stores/load_queue.hpp"
#include "stores/view_store.hpp"

namespace duckseal::stores {

/// A view to load, as one role has it.
struct ViewJob {
  /// A digest of what the policy allows, whatever the data are.
  std::string terms;
  /// A digest of all that decides its rows.
  std::string contents;
  /// It gives up at once if `suspect`, which failed an earlier load, still does.
  std::function<ViewStore(const std::optional<UnreadableFile>& suspect, const OnProgress& on_progress)> run;
};

/// By the view's name.
using ViewJobs = std::map<std::string, ViewJob>;

/// One role's views, as the owner is told of them.
struct ViewsStatus {
  std::string role;
  bool is_loading = false;
  /// The one that is being loaded, and how far it is.
  std::string view;
  double done = 0;
  /// Of those that are loaded.
  uint64_t bytes = 0;
  size_t files_read = 0;
  /// Why the last attempt did not bring the role to its grant. It stays during the next. A view that has failed does
  /// not hold the role back, and is a `Fault` instead.
  std::string problem;
};

/// Loads the roles' views on the queue's thread, and keeps each store while a role needs it. No two roles share one.
/// A view that fails is tried again at growing intervals, and at each attempt once the file that failed it is back.
class ViewLoads {
 public:
  /// `on_end` is called on that thread after each attempt.
  ViewLoads(LoadQueue& queue, std::function<void()> on_end) : queue_(queue), on_end_(std::move(on_end)) {}

  /// By role. They replace all earlier ones, and none of them is run.
  void Expect(const std::map<std::string, ViewJobs>& views);
  /// Nothing, if one of the views is to be tried.
  std::optional<ViewStores> Find(const std::string& role, const ViewJobs& views) const;

  /// Has `attempt` run in the background, unless one for that role is still waiting. What it throws is the problem.
  /// It runs again while a view has failed.
  void Start(const std::string& role, std::function<void()> attempt);
  /// For an attempt. It loads those that are to be tried, and throws as soon as they are no longer allowed.
  ViewStores Load(const std::string& role, const ViewJobs& views, const std::function<bool()>& is_allowed);
  void ClearProblem(const std::string& role);

  bool IsLoading(const std::string& role) const;
  std::vector<ViewsStatus> Status() const;

 private:
  struct View {
    /// Empty until it has been tried.
    std::optional<ViewStore> outcome;
    BackOff back_off;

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
    /// When the queue will start the next attempt.
    std::optional<Clock::time_point> retry;
  };

  template <class Change>
  void Update(const std::string& role, const Change& change);
  View FindOne(const std::string& role, const std::string& name, const ViewJob& view) const;
  static ViewStore LoadOne(const ViewJob& view, const View& known, const OnProgress& on_progress);
  void PlanRetry(const std::string& role, const std::function<void()>& attempt);
  void Attempt(const std::string& role, const std::function<void()>& attempt) noexcept;

  LoadQueue& queue_;
  const std::function<void()> on_end_;
  mutable std::mutex mutex_;
  /// Those that have views.
  std::map<std::string, Role> roles_;
};

}  // namespace duckseal::stores

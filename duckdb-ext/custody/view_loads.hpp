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
  /// Why the last attempt failed. It stays during the next, and may quote hidden data.
  std::string problem;
};

/// Loads the roles' views on the keeper's thread, and keeps each store while a grant needs it. No two roles share one.
class ViewLoads {
 public:
  /// `on_end` is called on that thread after each attempt.
  ViewLoads(resident::Keeper& keeper, std::function<void()> on_end) : keeper_(keeper), on_end_(std::move(on_end)) {}

  /// Replaces all earlier grants.
  void Expect(const Grants& grants);
  /// Nothing, unless all the grant's views are loaded.
  std::optional<roles::ViewStores> Find(const std::string& role, const roles::Grant& grant) const;

  /// Has `attempt` run in the background, unless one for that role is still waiting. What it throws is the problem.
  void Start(const std::string& role, std::function<void()> attempt);
  /// For an attempt. It loads those that are missing, and throws as soon as the grant is no longer allowed.
  roles::ViewStores Load(const std::string& role, const roles::Grant& grant, const std::function<bool()>& is_allowed);
  void ClearProblem(const std::string& role);

  bool IsLoading(const std::string& role) const;
  std::vector<ViewsStatus> Status() const;

 private:
  struct Role {
    /// Of all its views together.
    std::string terms;
    /// By each view's name and contents. Empty until it is loaded.
    std::map<std::pair<std::string, std::string>, std::optional<roles::ViewStore>> stores;
    bool is_waiting = false;
    ViewsStatus status;
  };

  template <class Change>
  void Update(const std::string& role, const Change& change);
  std::optional<roles::ViewStore> FindOne(const std::string& role, const std::string& name,
                                          const roles::Derivation& view) const;
  void Attempt(const std::string& role, const std::function<void()>& attempt) noexcept;

  resident::Keeper& keeper_;
  const std::function<void()> on_end_;
  mutable std::mutex mutex_;
  /// Those that have views.
  std::map<std::string, Role> roles_;
};

}  // namespace duckseal::custody

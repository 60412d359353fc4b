#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/roles/role_database.hpp"
#include "stores/table_loads.hpp"
#include "stores/view_loads.hpp"

namespace duckseal::roles {

/// Has the resident tables and the views of all roles' grants loaded, one at a time and in the background.
class RoleStores {
 public:
  /// What a role is waiting for.
  struct ViewRequest {
    std::shared_ptr<const Grant> grant;
    /// The load is given up as soon as this says no.
    std::function<bool()> is_allowed;
    /// Called once each view has loaded or failed. What it throws is reported to the owner.
    std::function<void(const stores::ViewStores&)> take;
  };

  /// `on_views_tried` is called in the background after each attempt at a role's views.
  /// So is `on_damage`, once a store has failed a read. Views are loaded again when they are next requested.
  RoleStores(const Resources& resources, std::function<void()> on_views_tried, std::function<void()> on_damage);

  /// Replaces all earlier grants, and removes the stores that these have no use for or that have erased rows.
  /// `whole` is null for agreements, which have a folder to themselves.
  void Expect(const Grants& grants, const Grant::Whole* whole);
  void NoteQueried(const std::string& role, const std::string& table) { tables_.NoteQueried(role, table); }
  /// `database` runs that role's queries from now on.
  void Serve(const std::string& role, const std::shared_ptr<RoleDatabase>& database) { tables_.Serve(role, database); }
  /// Nothing, if one of the grant's views is still to be tried.
  std::optional<stores::ViewStores> FindViews(const std::string& role, const Grant& grant);
  /// `latest` is asked as each attempt begins, since the role may have another grant by then, or none.
  void RequestViews(const std::string& role, std::function<std::optional<ViewRequest>()> latest);
  void ClearProblem(const std::string& role) { views_.ClearProblem(role); }
  bool IsLoadingViews(const std::string& role) const { return views_.IsLoading(role); }

  std::vector<stores::TableStatus> StatusOfTables() const { return tables_.Status(); }
  std::vector<stores::ViewsStatus> StatusOfViews() const { return views_.Status(); }
  const stores::JobResources& ResourcesOfEachCall() const { return for_calls_; }

 private:
  struct Wanted {
    std::optional<std::string> realm;
    std::set<std::string> subjects;
    PurgesByTag purges;
  };

  stores::JobResources JobResourcesOf(const Resources& resources, Machine::Use use) const;
  void NoteDamage();
  void RemoveUnwanted();
  /// They refer to `grant`, and can run only while it lives.
  stores::ViewJobs ViewJobsOf(const Grant& grant);

  const std::function<void()> on_damage_;
  const std::shared_ptr<StoreFolder> folder_;
  const stores::JobResources for_loads_;
  const stores::JobResources for_calls_;
  std::mutex mutex_;
  Wanted wanted_;
  std::atomic<bool> is_sweep_planned_{false};
  stores::TableLoads tables_;
  stores::ViewLoads views_;
};

}  // namespace duckseal::roles

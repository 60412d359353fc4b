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
  RoleStores(const Resources& each_role, std::function<void()> on_views_tried);

  /// Replaces all earlier grants.
  void Expect(const Grants& grants);
  /// `database` runs that role's queries from now on.
  void Serve(const std::string& role, const std::shared_ptr<RoleDatabase>& database) { tables_.Serve(role, database); }
  /// Nothing, if one of the grant's views is still to be tried.
  std::optional<stores::ViewStores> FindViews(const std::string& role, const Grant& grant) const;
  /// `latest` is asked as each attempt begins, since the role may have another grant by then, or none.
  void RequestViews(const std::string& role, std::function<std::optional<ViewRequest>()> latest);
  void ClearProblem(const std::string& role) { views_.ClearProblem(role); }
  bool IsLoadingViews(const std::string& role) const { return views_.IsLoading(role); }

  std::vector<stores::TableStatus> StatusOfTables() const { return tables_.Status(); }
  std::vector<stores::ViewsStatus> StatusOfViews() const { return views_.Status(); }
  const stores::JobResources& ResourcesOfEachJob() const { return resources_; }

 private:
  /// They refer to `grant`, and can run only while it lives.
  stores::ViewJobs ViewJobsOf(const Grant& grant) const;

  const stores::JobResources resources_;
  stores::TableLoads tables_;
  stores::ViewLoads views_;
};

}  // namespace duckseal::roles

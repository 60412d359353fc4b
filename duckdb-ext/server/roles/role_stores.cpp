#include "server/roles/role_stores.hpp"

namespace duckseal::roles {

RoleStores::RoleStores(const Resources& each_role, std::function<void()> on_views_tried)
    : resources_{each_role.dataset_folder,
                 each_role.spill_folder,
                 each_role.threads,
                 stores::MemoryForLoading(each_role.memory, each_role.threads),
                 std::nullopt,
                 each_role.add_meaning},
      tables_(resources_),
      views_(tables_.Queue(), std::move(on_views_tried)) {}

stores::ViewJobs RoleStores::ViewJobsOf(const Grant& grant) const {
  stores::ViewJobs jobs;
  for (const auto& view : grant.views) {
    const auto run = [this, &view](const std::optional<UnreadableFile>& suspect,
                                   const stores::OnProgress& on_progress) {
      return Evaluator(view.second, resources_, on_progress).LoadView(view.first, suspect);
    };
    jobs[view.first] = {view.second.terms, view.second.contents, run};
  }
  return jobs;
}

void RoleStores::Expect(const Grants& grants) {
  std::map<std::string, std::vector<stores::TableJob>> tables;
  std::map<std::string, stores::ViewJobs> views;
  for (const auto& [role, grant] : grants) {
    const std::shared_ptr<const Catalog> catalog(grant, &grant->own.catalog);
    const std::shared_ptr<const KeySet> keys(grant, &grant->own.keys);
    for (const std::string& table : grant->resident) tables[role].push_back({catalog, keys, table});
    views[role] = ViewJobsOf(*grant);
  }
  tables_.Expect(tables);
  views_.Expect(views);
}

std::optional<stores::ViewStores> RoleStores::FindViews(const std::string& role, const Grant& grant) const {
  return views_.Find(role, ViewJobsOf(grant));
}

void RoleStores::RequestViews(const std::string& role, std::function<std::optional<ViewRequest>()> latest) {
  views_.Start(role, [this, role, latest = std::move(latest)] {
    const std::optional<ViewRequest> request = latest();
    if (request) request->take(views_.Load(role, ViewJobsOf(*request->grant), request->is_allowed));
  });
}

}  // namespace duckseal::roles

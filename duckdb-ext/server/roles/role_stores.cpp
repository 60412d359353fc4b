#include "server/roles/role_stores.hpp"

#include "server/roles/view_loader.hpp"

namespace duckseal::roles {

RoleStores::RoleStores(const Resources& resources, std::function<void()> on_views_tried,
                       std::function<void()> on_damage)
    : on_damage_(std::move(on_damage)),
      folder_(std::make_shared<StoreFolder>(resources.store_folder, [this] { NoteDamage(); })),
      for_loads_(JobResourcesOf(resources, Machine::Use::kLoad)),
      for_calls_(JobResourcesOf(resources, Machine::Use::kCall)),
      tables_(for_loads_),
      views_(tables_.Queue(), std::move(on_views_tried)) {}

stores::JobResources RoleStores::JobResourcesOf(const Resources& resources, Machine::Use use) const {
  const Machine::Size& size = resources.machine->ItsSize();
  const bool is_load = use == Machine::Use::kLoad;
  const uint64_t least = std::min(resources.MemoryOfOneRole(), size.threads * stores::kMemoryForEachLoadingThread);
  const size_t threads = is_load ? std::max<size_t>(least / stores::kMemoryForEachLoadingThread, 1) : size.threads;
  return {resources.dataset_folder,
          resources.spill_folder,
          {threads, size.memory, Machine::Terms{resources.machine, use, least}},
          is_load ? std::nullopt : resources.spill_limit,
          folder_,
          resources.store_limit,
          resources.add_meaning};
}

void RoleStores::NoteDamage() {
  tables_.Queue().RunFirst([this] {
    tables_.DropDamaged();
    on_damage_();
  });
}

stores::ViewJobs RoleStores::ViewJobsOf(const Grant& grant) {
  stores::ViewJobs jobs;
  for (const auto& view : grant.views) {
    const auto run = [this, &view](const std::optional<UnreadableFile>& suspect,
                                   const stores::OnProgress& on_progress) {
      try {
        return LoadView(view.first, view.second, for_loads_, suspect, on_progress);
      } catch (const NoRoomForStore& refusal) {
        if (!tables_.GiveWay(refusal.lacking)) throw;
      }
      return LoadView(view.first, view.second, for_loads_, suspect, on_progress);
    };
    jobs[view.first] = {view.second.terms, view.second.contents, run};
  }
  return jobs;
}

void RoleStores::Expect(const Grants& grants, const Grant::Whole* whole) {
  std::map<std::string, std::vector<stores::TableJob>> tables;
  std::map<std::string, stores::ViewJobs> views;
  Wanted wanted;
  if (whole != nullptr) {
    wanted = {whole->store_keys.RealmOf(whole->catalog), {}, ByTag(whole->catalog.id, whole->catalog.purges)};
  }
  for (const auto& [role, grant] : grants) {
    const std::shared_ptr<const Catalog> catalog(grant, &grant->own.catalog);
    const std::shared_ptr<const KeySet> keys(grant, &grant->own.keys);
    for (const std::string& table : grant->resident) {
      if (whole != nullptr) tables[role].emplace_back(catalog, keys, table, whole->store_keys, !whole->resident);
    }
    views[role] = ViewJobsOf(*grant);
    for (const auto& [name, view] : grant->views) {
      wanted.subjects.insert(view.store_keys.SubjectOf(OriginOfView(name, view)));
    }
  }
  // Before any is opened, in case the limit was lowered.
  if (for_loads_.store_limit) folder_->TrimTo(*for_loads_.store_limit);
  wanted.subjects.merge(tables_.Expect(tables));
  views_.Expect(views);
  {
    const std::lock_guard lock(mutex_);
    wanted_ = std::move(wanted);
  }
  RemoveUnwanted();
  // A load may be about to finish one, and a builder that was killed is not taken for dead at once.
  tables_.Queue().RunFirst([this] { RemoveUnwanted(); });
  if (is_sweep_planned_.exchange(true)) return;
  tables_.Queue().RunAt(stores::Clock::now() + std::chrono::seconds(kSecondsUntilAbandoned), [this] {
    is_sweep_planned_ = false;
    RemoveUnwanted();
  });
}

void RoleStores::RemoveUnwanted() {
  const std::lock_guard lock(mutex_);
  folder_->Remove([&](const StoreLabel& label) {
    const bool is_ours = !wanted_.realm || label.realm == wanted_.realm;
    return label.IsFromBefore(wanted_.purges) || (is_ours && wanted_.subjects.count(label.subject) == 0);
  });
}

std::optional<stores::ViewStores> RoleStores::FindViews(const std::string& role, const Grant& grant) {
  return views_.Find(role, ViewJobsOf(grant));
}

void RoleStores::RequestViews(const std::string& role, std::function<std::optional<ViewRequest>()> latest) {
  views_.Start(role, [this, role, latest = std::move(latest)] {
    const std::optional<ViewRequest> request = latest();
    if (request) request->take(views_.Load(role, ViewJobsOf(*request->grant), request->is_allowed));
  });
}

}  // namespace duckseal::roles

#pragma once

#include <optional>
#include <string>

#include "server/roles/granted_sql.hpp"
#include "stores/job_database.hpp"
#include "stores/view_store.hpp"

namespace duckseal::roles {

/// All that the stores of a role's view have in common, whatever rows its tables have.
std::string OriginOfView(const std::string& name, const GrantedSql& view);

/// Opens the view's store if the folder has it, adds to an earlier one where that gives the same rows, and otherwise
/// loads it. A failure is part of the result. It gives up at once if `suspect`, which failed an earlier load, still
/// does.
stores::ViewStore LoadView(const std::string& name, const GrantedSql& view, const stores::JobResources& resources,
                           const std::optional<UnreadableFile>& suspect, const stores::OnProgress& on_progress);

}  // namespace duckseal::roles

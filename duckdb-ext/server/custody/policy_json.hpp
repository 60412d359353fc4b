#pragma once

// What a policy and an agreement have in common as JSON.

#include <nlohmann/json.hpp>

#include "server/roles/rights.hpp"

namespace duckseal::custody {

/// Ignoring a field could grant more than the owner meant to.
void RequireOnly(const nlohmann::json& object, const std::set<std::string>& known);
/// The `views` and `queries` of a role or an agreement.
roles::Rights ParseOwnerSql(const nlohmann::json& holder);

}  // namespace duckseal::custody

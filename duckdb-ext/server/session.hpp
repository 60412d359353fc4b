#pragma once

#include "server/keeper.hpp"

namespace duckseal::server {

/// Serves an analyst's queries until either side ends the connection.
void ServeAnalyst(const Config& config, Keeper& keeper, Link& link, const Startup& startup);

/// Serves the owner's one request: `U` with the policy and keys, or `L`.
void ServeOwner(Keeper& keeper, Link& link);

}  // namespace duckseal::server

#pragma once

#include "engine/api.hpp"

namespace duckseal::server {

/// `CALL duckseal_serve(config)`, which never returns to DuckDB's shell: that would go on to whatever the host
/// supplies.
void RegisterServe(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);

}  // namespace duckseal::server

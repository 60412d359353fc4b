#pragma once

// The functions and settings that a shell has, and a server lacks.

#include <memory>

#include "engine/api.hpp"

namespace duckseal {

void RegisterGateway(cxx::Extension& extension, cxx::Factory& factory);
void RegisterKeyFunctions(cxx::Extension& extension, cxx::Factory& factory,
                          const std::shared_ptr<DatabaseState>& state);
void RegisterInfo(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);
/// It also installs the Parquet writer, which those settings steer.
void RegisterSettings(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);
void RegisterDatasets(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);
void RegisterReadRecord(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);
void RegisterFileNames(cxx::Extension& extension, cxx::Factory& factory);

}  // namespace duckseal

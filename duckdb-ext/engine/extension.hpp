#pragma once

// What the shell's extension and the server's have in common.

#include <memory>

#include "engine/api.hpp"

namespace duckseal {

/// It names the preloaded allocator that also serves DuckDB's buffers.
constexpr const char* kAllocatorSetting = "duckseal_allocator";

/// The first step of loading. Refuses another version of DuckDB, installs our hooks in the database that loads the
/// extension, and registers `kAllocatorSetting`.
std::shared_ptr<DatabaseState> StartExtension(cxx::Extension& extension, cxx::Factory& factory);

/// What a SET gives a setting, as text. Empty for NULL.
std::string NewText(const cxx::CustomOption::UpdateInput& update);

}  // namespace duckseal

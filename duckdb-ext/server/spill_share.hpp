#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace duckseal::server {

/// What each role may spill if the operator has set no limit: an equal share of 90% of the folder's free space, so that
/// no role can take another's. It is measured as the program starts, before any role has spilled, so that it tells no
/// role about another. Nothing if the free space is not known, as under Gramine without the launcher.
std::optional<uint64_t> SpillShare(const std::string& folder, size_t roles);

}  // namespace duckseal::server

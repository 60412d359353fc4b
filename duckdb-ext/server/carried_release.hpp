#pragma once

// A lock by one party wipes the whole program. What the others have released is too large for a pipe, so it goes to the
// next program through a file without a name, under a key that is used once. The host can only destroy it, and that
// party is then locked.

#include <string>

#include "server/custody/release.hpp"

namespace duckseal::server {

/// Returns a descriptor that stays open through `exec`.
int SealCarried(const custody::CarriedRelease& carried, const Secret& key, const std::string& party,
                const std::string& folder);
/// Closes the descriptor.
custody::CarriedRelease OpenCarried(int descriptor, const Secret& key, const std::string& party);

}  // namespace duckseal::server

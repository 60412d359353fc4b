#pragma once

#include <string>

#include "guest/system.hpp"

namespace duckseal::guest {

/// Makes the scratch disk's files the server's `folder`, through FUSE, for as long as this process runs.
void MountScratch(Descriptor device, const std::string& folder);

}  // namespace duckseal::guest

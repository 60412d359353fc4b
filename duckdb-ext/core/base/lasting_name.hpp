#pragma once

#include <string>

namespace duckseal {

/// Makes a file that was just created or renamed outlast a power cut under that name.
///
/// POSIX asks for a sync of the folder, which Gramine does not pass on to the host. It does pass on a sync of the file,
/// and ext4, XFS and Btrfs then store the file's name too. So this does both.
void SyncName(const std::string& path);

}  // namespace duckseal

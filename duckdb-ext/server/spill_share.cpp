#include "server/spill_share.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "core/base/host_log.hpp"
#include "core/scratch/scratch_space.hpp"

namespace duckseal::server {

std::optional<uint64_t> SpillShare(const std::string& folder, size_t roles) {
  ScratchSpace::PrepareFolder(folder);  // What a lock or a crash left there counts as free.
  struct statvfs disk{};                // Under Gramine, start/free_space.c answers.
  if (statvfs(folder.c_str(), &disk) != 0) {
    LogToHost(
        "the spill disk's free space is not known, so one role can fill it. Start the server with `duckseal run`, or "
        "set spill_limit");
    return std::nullopt;
  }
  return disk.f_bavail * disk.f_frsize / 10 * 9 / std::max<size_t>(roles, 1);
}

}  // namespace duckseal::server

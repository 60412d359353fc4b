#include "core/base/lasting_name.hpp"

#include <fcntl.h>

#include "core/base/host_file.hpp"

namespace duckseal {

void SyncName(const std::string& path) {
  HostFile(path, O_RDONLY).Sync();
  const size_t name = path.rfind('/') + 1;
  SyncFolder(name == 0 ? "." : path.substr(0, name));
}

}  // namespace duckseal

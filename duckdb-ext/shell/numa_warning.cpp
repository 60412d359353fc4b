#include "shell/numa_warning.hpp"

#include <sched.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/base/text.hpp"

namespace duckseal {
namespace {

/// `cpumap` is the one list of a node's CPUs that Gramine shows: hex digits in groups, the highest CPUs first.
bool HasAllowedCpu(const std::filesystem::path& cpumap, const cpu_set_t& allowed) {
  std::string digits;
  std::ifstream(cpumap) >> digits;
  size_t cpu = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    if (*digit == ',') continue;
    const auto bits = std::strtoul(std::string(1, *digit).c_str(), nullptr, 16);
    for (unsigned bit = 0; bit < 4; bit++, cpu++) {
      if ((bits >> bit & 1U) != 0 && cpu < CPU_SETSIZE && CPU_ISSET(cpu, &allowed)) return true;
    }
  }
  return false;
}

}  // namespace

void WarnIfCpusSpanNodes() {
  cpu_set_t allowed;
  if (std::string_view(program_invocation_short_name) != "duckdb" || std::getenv("DUCKSEAL_LAUNCHED") != nullptr ||
      sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return;
  }
  int nodes = 0;
  std::error_code ignored;
  for (std::filesystem::directory_iterator node("/sys/devices/system/node", ignored), end; node != end;
       node.increment(ignored)) {
    if (StartsWith(node->path().filename().string(), "node") && HasAllowedCpu(node->path() / "cpumap", allowed))
      nodes++;
  }
  if (nodes < 2) return;
  static_cast<void>(std::fprintf(stderr,
                                 "duckseal: warning: this shell's CPUs span %d NUMA nodes, which slows queries. "
                                 "Start it with `duckseal run` or `duckseal sql --numa-node auto`.\n",
                                 nodes));
}

}  // namespace duckseal

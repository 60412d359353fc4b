#include "guest/reports.hpp"

#include <sys/stat.h>

#include "core/base/text.hpp"
#include "guest/system.hpp"

namespace duckseal::guest {
namespace {

constexpr const char* kFolder = "/sys/kernel/config/tsm/report/duckseal";

std::string PathOf(const char* attribute) { return std::string(kFolder) + "/" + attribute; }

}  // namespace

std::string FindHardware() {
  mkdir(kFolder, 0700);  // The kernel refuses that unless one of the two drivers has found its hardware.
  if (access(kFolder, F_OK) != 0) return "";
  const std::string provider = ReadFile(PathOf("provider"));
  if (StartsWith(provider, "tdx_guest")) return "tdx";
  if (StartsWith(provider, "sev_guest")) return "snp";
  throw Error("this hardware is neither TDX nor SEV-SNP");
}

std::string Report(Bytes report_data) {
  WriteFile(PathOf("inblob"), report_data);
  return ReadFile(PathOf("outblob"));
}

}  // namespace duckseal::guest

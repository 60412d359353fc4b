#include "server/audit/log_files.hpp"

#include <fcntl.h>

#include <filesystem>

#include "core/base/host_file.hpp"
#include "core/base/text.hpp"

namespace duckseal::audit {
namespace {

constexpr size_t kInstanceDigits = 64;
constexpr uint64_t kPieceSize = uint64_t{1} << 20U;

bool IsLogFile(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kInstanceDigits) return false;
  return name.substr(kInstanceDigits) == ".log" || name.substr(kInstanceDigits) == ".keys";
}

}  // namespace

std::vector<std::string> ListLogFiles(const std::string& folder) try {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (std::string name = entry.path().filename(); IsLogFile(name)) names.push_back(std::move(name));
  }
  return names;
} catch (const std::filesystem::filesystem_error& error) {
  throw Error("it cannot list its audit folder: " + error.code().message());
}

std::string ReadLogFile(const std::string& folder, const std::string& name, uint64_t offset) {
  if (!IsLogFile(name)) throw Error(Quoted(name) + " is no audit log");
  return HostFile(folder + "/" + name, O_RDONLY | O_NONBLOCK, 0, HostFile::Shown::kNameOnly)
      .ReadUpTo(kPieceSize, offset);
}

}  // namespace duckseal::audit

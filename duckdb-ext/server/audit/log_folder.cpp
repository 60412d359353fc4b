#include "server/audit/log_folder.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "server/audit/folder_at_gateway.hpp"
#include "server/audit/folder_on_host.hpp"

namespace duckseal::audit {
namespace {

constexpr size_t kInstanceDigits = 64;

bool IsLogFile(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kInstanceDigits) return false;
  return name.substr(kInstanceDigits) == ".log" || name.substr(kInstanceDigits) == ".keys";
}

}  // namespace

std::unique_ptr<LogFolder> LogFolder::Open(const std::string& path, const std::string& instance) {
  if (StartsWith(path, "gateway://")) return std::make_unique<FolderAtGateway>(path, instance);
  return std::make_unique<FolderOnHost>(path, instance);
}

std::vector<std::string> LogFolder::List() const {
  std::vector<std::string> names = AllNames();
  names.erase(std::remove_if(names.begin(), names.end(), std::not_fn(IsLogFile)), names.end());
  return names;
}

std::string LogFolder::Read(const std::string& name, uint64_t offset) const {
  if (!IsLogFile(name)) throw Error(Quoted(name) + " is no audit log");
  return ReadPiece(name, offset);
}

}  // namespace duckseal::audit

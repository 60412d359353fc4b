#include "server/audit/folder_on_host.hpp"

#include <fcntl.h>

#include <filesystem>

namespace duckseal::audit {
namespace {

const std::string& Created(const std::string& folder) {
  std::error_code ignored;  // The log's first record reports what is wrong with the folder.
  std::filesystem::create_directory(folder, ignored);
  return folder;
}

}  // namespace

FolderOnHost::FolderOnHost(const std::string& folder, const std::string& instance)
    : folder_(Created(folder)), path_(folder + "/" + instance), reserve_(folder) {}

void FolderOnHost::WriteLog(Bytes bytes, uint64_t offset) {
  if (!log_) {
    log_.emplace(path_ + ".log", offset == 0 ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY, 0666,
                 HostFile::Shown::kNameOnly);
    SyncFolder(folder_);  // Under Gramine it is the first record's sync that stores the name; see lasting_name.hpp.
  }
  reserve_.Refill();
  for (;;) {
    try {
      return log_->WriteAt(bytes, offset);
    } catch (const Error&) {
      if (reserve_.GiveBack(bytes.size())) continue;
      log_->Truncate(offset);
      throw;
    }
  }
}

void FolderOnHost::WriteKeys(Bytes sealed_keys) {
  HostFile file(path_ + ".keys", O_WRONLY | O_CREAT | O_TRUNC, 0666, HostFile::Shown::kNameOnly);
  file.Write(sealed_keys);
  file.Sync();
}

std::vector<std::string> FolderOnHost::AllNames() const try {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) names.push_back(entry.path().filename());
  return names;
} catch (const std::filesystem::filesystem_error& error) {
  throw Error("it cannot list its audit folder: " + error.code().message());
}

std::string FolderOnHost::ReadPiece(const std::string& name, uint64_t offset) const {
  return HostFile(folder_ + "/" + name, O_RDONLY | O_NONBLOCK, 0, HostFile::Shown::kNameOnly)
      .ReadUpTo(kPieceSize, offset);
}

}  // namespace duckseal::audit

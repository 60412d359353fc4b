#pragma once

#include <optional>

#include "core/base/host_file.hpp"
#include "server/audit/disk_reserve.hpp"
#include "server/audit/log_folder.hpp"

namespace duckseal::audit {

class FolderOnHost final : public LogFolder {
 public:
  FolderOnHost(const std::string& folder, const std::string& instance);

  void WriteLog(Bytes bytes, uint64_t offset) override;
  void SyncLog() override { log_->Sync(); }
  void WriteKeys(Bytes sealed_keys) override;

 private:
  std::vector<std::string> AllNames() const override;
  std::string ReadPiece(const std::string& name, uint64_t offset) const override;

  const std::string folder_;
  /// Of this instance's two files, without their suffixes.
  const std::string path_;
  DiskReserve reserve_;
  std::optional<HostFile> log_;
};

}  // namespace duckseal::audit

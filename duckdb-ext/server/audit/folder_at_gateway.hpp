#pragma once

#include "core/gateway/client.hpp"
#include "server/audit/log_folder.hpp"

namespace duckseal::audit {

/// For a virtual machine, which has no folder of the host's. The gateway's reply is the host's acknowledgement.
class FolderAtGateway final : public LogFolder {
 public:
  FolderAtGateway(const std::string& folder, const std::string& instance);

  void WriteLog(Bytes bytes, uint64_t offset) override;
  void SyncLog() override { gateway_->SyncLog(path_ + ".log"); }
  void WriteKeys(Bytes sealed_keys) override;

 private:
  std::vector<std::string> AllNames() const override { return gateway_->ListLogs(folder_); }
  std::string ReadPiece(const std::string& name, uint64_t offset) const override;
  void Write(const std::string& path, Bytes bytes, uint64_t offset);

  const std::string folder_;
  /// Of this instance's two files, without their suffixes.
  const std::string path_;
  const std::shared_ptr<gateway::Client> gateway_;
};

}  // namespace duckseal::audit

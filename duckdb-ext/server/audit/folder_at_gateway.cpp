#include "server/audit/folder_at_gateway.hpp"

namespace duckseal::audit {

FolderAtGateway::FolderAtGateway(const std::string& folder, const std::string& instance)
    : folder_(folder), path_(folder + "/" + instance), gateway_(gateway::Client::Serving(path_)) {
  if (!gateway_) throw Error("the gateway takes no audit log. Start the server with `duckseal run`");
}

void FolderAtGateway::Write(const std::string& path, Bytes bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes.size(); done += kPieceSize) {
    try {
      gateway_->WriteLog(path, offset + done, bytes.substr(done, kPieceSize));
    } catch (const Error&) {
      if (done > 0) gateway_->WriteLog(path, offset, "");
      throw;
    }
  }
}

void FolderAtGateway::WriteLog(Bytes bytes, uint64_t offset) { Write(path_ + ".log", bytes, offset); }

void FolderAtGateway::WriteKeys(Bytes sealed_keys) {
  Write(path_ + ".keys", sealed_keys, 0);
  gateway_->SyncLog(path_ + ".keys");
}

std::string FolderAtGateway::ReadPiece(const std::string& name, uint64_t offset) const {
  return gateway_->ReadLog(folder_ + "/" + name, offset, kPieceSize);
}

}  // namespace duckseal::audit

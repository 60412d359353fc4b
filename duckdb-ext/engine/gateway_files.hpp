#pragma once

#include "core/gateway/remote_file.hpp"
#include "engine/own_handle.hpp"

namespace duckseal {

/// An object in a bucket, as it is stored.
class RemoteHandle final : public OwnHandle {
 public:
  RemoteHandle(const std::string& url, const duckdb::FileOpenFlags& mode, std::unique_ptr<gateway::RemoteFile> file)
      : OwnHandle(url, mode, url), file_(std::move(file)) {}

  gateway::RemoteFile& File() { return *file_; }

  uint64_t Size() override { return file_->Size(); }
  void ReadAt(char* out, uint64_t size, uint64_t offset) override { file_->Read(out, size, offset); }
  duckdb::FileMetadata Describe() override;
  bool Throughput(duckdb::NetworkThroughputEstimate& out) override;

 private:
  std::unique_ptr<gateway::RemoteFile> file_;
};

/// Shows a shell the folders that its gateway serves, for reading. Other URLs are left to other file systems.
class GatewayFiles final : public duckdb::FileSystem {
 public:
  using Opener = duckdb::optional_ptr<duckdb::FileOpener>;

  std::string GetName() const override { return "DucksealGateway"; }
  bool CanHandleFile(const std::string& path) override { return gateway::Client::Serving(path) != nullptr; }
  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& url, duckdb::FileOpenFlags flags,
                                                  Opener opener) override;
  duckdb::FileMetadata Stats(duckdb::FileHandle& file) override { return file.file_system.Stats(file); }
  bool FileExists(const std::string& url, Opener opener) override;
  duckdb::vector<duckdb::OpenFileInfo> Glob(const std::string& pattern, duckdb::FileOpener* opener) override;
};

}  // namespace duckseal

#pragma once

#include "core/base/text.hpp"
#include "duckdb/common/file_system.hpp"
#include "engine/hooks.hpp"

namespace duckseal {

/// Stands behind kConfinedTempDirectory and kStoreFolder: folders that exist and are empty. EncryptedFileSystem adds
/// their files.
class ScratchFolders final : public duckdb::FileSystem {
 public:
  using Opener = duckdb::optional_ptr<duckdb::FileOpener>;

  std::string GetName() const override { return "DucksealScratchFolders"; }
  bool CanHandleFile(const std::string& path) override {
    return StartsWith(path, kConfinedTempDirectory) || StartsWith(path, kStoreFolder);
  }
  bool DirectoryExists(const std::string& /*path*/, Opener /*opener*/) override { return true; }
  bool TryRemoveFile(const std::string& /*path*/, Opener /*opener*/) override { return false; }
  void RemoveFiles(const duckdb::vector<std::string>& /*paths*/, Opener /*opener*/) override {}
  bool ListFiles(const std::string& /*path*/, const std::function<void(const std::string&, bool)>& /*visit*/,
                 duckdb::FileOpener* /*opener*/) override {
    return true;
  }
};

}  // namespace duckseal

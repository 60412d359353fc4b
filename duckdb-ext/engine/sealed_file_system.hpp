#pragma once

#include "engine/forwarding_file_system.hpp"
#include "engine/seams.hpp"

namespace duckseal {

/// Stands in front of all of an instance's file systems, those registered later included. It decrypts what the Parquet
/// reader opens, encrypts what the Parquet writer writes, and keeps spill files and resident tables in encrypted
/// scratch space.
class SealedFileSystem final : public ForwardingFileSystem {
 public:
  static void Wrap(Unique<FileSystem>& slot, std::shared_ptr<Seal> seal);

  Seal& State() { return *seal_; }
  /// The value of a setting for the connection behind `opener`, as text.
  std::string Setting(Opener opener, const char* name);

  void CreateDirectory(const string& path, Opener opener) override;
  bool CreateDirectoryExtended(const string& path, const duckdb::CreateDirectoryOptions& options,
                               Opener opener) override;
  bool FileExists(const string& path, Opener opener) override;
  duckdb::optional<duckdb::FileMetadata> GetStatsIfExists(const Info& file, Opener opener) override;
  void MoveFile(const string& from, const string& to, Opener opener) override;
  void RemoveFile(const string& path, Opener opener) override;
  bool TryRemoveFile(const string& path, Opener opener) override;
  void RemoveFiles(const List<string>& paths, Opener opener) override;

 protected:
  const string& Guard(const string& path, Opener opener) override;
  bool ListFilesExtended(const string& path, const std::function<void(Info&)>& visit, Opener opener) override;
  Unique<duckdb::MultiFileList> GlobFilesExtended(const string& path, const duckdb::FileGlobInput& input,
                                                  Opener opener) override;
  Handle OpenFileExtended(const Info& file, Flags flags, Opener opener) override;

 private:
  std::string HostFolderOf(const string& spill_path) const;
  /// Empty if SQL's new files are not to be encrypted.
  std::string WriteKeysOf(Opener opener);

  std::shared_ptr<Seal> seal_;
};

/// Opens a file for DuckDB's Parquet reader.
Handle OpenForReading(SealedFileSystem& files, const duckdb::OpenFileInfo& file, const duckdb::FileOpenFlags& flags,
                      Opener opener);

/// Throws if a folder in `path` is a partition on a column that `write_keys` gives a key of its own.
void RefusePartitionOnKeyedColumn(const std::string& path, const std::string& write_keys);

/// Opens a new file that is encrypted as `write_keys` says if it turns out to be plain Parquet.
Handle OpenForWriting(SealedFileSystem& files, const duckdb::OpenFileInfo& file, const duckdb::FileOpenFlags& flags,
                      Opener opener, const std::string& write_keys);

}  // namespace duckseal

#pragma once

#include "engine/forwarding_file_system.hpp"
#include "engine/hooks.hpp"

namespace duckseal {

/// Decides what becomes of the files that a database writes on the host.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  virtual Handle Open(EncryptedFileSystem& files, const duckdb::OpenFileInfo& file, const duckdb::FileOpenFlags& flags,
                      Opener opener) = 0;
  /// Throws to refuse the folder.
  virtual void CheckNewFolder(EncryptedFileSystem& files, const std::string& path, Opener opener) = 0;
  /// Whether the files that this connection writes now are encrypted.
  virtual bool IsEncrypting(EncryptedFileSystem& files, Opener opener) = 0;
};

/// Stands in front of all of a database's file systems, those registered later included. It decrypts what the Parquet
/// reader opens, hands what is written to the `FileWriter`, and keeps spill files and resident tables in encrypted
/// scratch space.
class EncryptedFileSystem final : public ForwardingFileSystem {
 public:
  static void Wrap(Unique<FileSystem>& slot, std::shared_ptr<DatabaseState> state);

  class Borrowed;

  DatabaseState& State() { return *state_; }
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
  /// Throws if the database has none.
  FileWriter& Writer(const string& path) const;

  std::shared_ptr<DatabaseState> state_;
};

/// Reads with the keys and catalogs of a state, which need not have a database at the moment.
class EncryptedFileSystem::Borrowed {
 public:
  explicit Borrowed(DatabaseState& state);
  ~Borrowed();
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  EncryptedFileSystem& Files() { return files_; }

 private:
  EncryptedFileSystem files_;
};

/// Opens a file for DuckDB's Parquet reader.
Handle OpenForReading(EncryptedFileSystem& files, const duckdb::OpenFileInfo& file, const duckdb::FileOpenFlags& flags,
                      Opener opener);

}  // namespace duckseal

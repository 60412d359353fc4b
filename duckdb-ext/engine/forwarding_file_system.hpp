#pragma once

#include "duckdb/common/compressed_file_system.hpp"
#include "duckdb/common/file_system.hpp"
#include "duckdb/common/memory_mapped_file.hpp"
#include "duckdb/common/multi_file/multi_file_list.hpp"

namespace duckseal {

using Opener = duckdb::optional_ptr<duckdb::FileOpener>;
using Handle = duckdb::unique_ptr<duckdb::FileHandle>;

/// Passes every call on to the file system that it wraps. `Guard` sees each path first.
class ForwardingFileSystem : public duckdb::FileSystem {
 public:
  using string = std::string;
  using idx_t = duckdb::idx_t;
  using File = duckdb::FileHandle;
  using Info = duckdb::OpenFileInfo;
  using Flags = duckdb::FileOpenFlags;
  template <class T>
  using List = duckdb::vector<T>;
  template <class T>
  using Unique = duckdb::unique_ptr<T>;

  // clang-format off
  void AbortFileWrite(File& file) override { file.file_system.AbortFileWrite(file); }
  void FileSync(File& file) override { file.file_system.FileSync(file); }
  duckdb::optional<duckdb::timestamp_t> GetCacheValidUntil(File& file) override { return inner_->GetCacheValidUntil(file); }
  int64_t GetFileSize(File& file) override { return inner_->GetFileSize(file); }
  duckdb::FileType GetFileType(File& file) override { return inner_->GetFileType(file); }
  duckdb::timestamp_t GetLastModifiedTime(File& file) override { return inner_->GetLastModifiedTime(file); }
  string GetVersionTag(File& file) override { return inner_->GetVersionTag(file); }
  duckdb::FileWriteMode GetWriteMode(File& file) override { return inner_->GetWriteMode(file); }
  bool OnDiskFile(File& file) override { return inner_->OnDiskFile(file); }
  int64_t Read(File& file, void* out, int64_t size) override { return inner_->Read(file, out, size); }
  void Read(File& file, void* out, int64_t size, idx_t at) override { inner_->Read(file, out, size, at); }
  void Reset(File& file) override { inner_->Reset(file); }
  void Seek(File& file, idx_t at) override { inner_->Seek(file, at); }
  idx_t SeekPosition(File& file) override { return inner_->SeekPosition(file); }
  duckdb::FileMetadata Stats(File& file) override { return inner_->Stats(file); }
  bool Trim(File& file, idx_t at, idx_t size) override { return inner_->Trim(file, at, size); }
  void Truncate(File& file, int64_t size) override { inner_->Truncate(file, size); }
  bool TryGetNetworkThroughput(File& file, duckdb::NetworkThroughputEstimate& out) override { return inner_->TryGetNetworkThroughput(file, out); }
  int64_t Write(File& file, void* bytes, int64_t size) override { return inner_->Write(file, bytes, size); }
  void Write(File& file, void* bytes, int64_t size, idx_t at) override { inner_->Write(file, bytes, size, at); }

  bool CanHandleFile(const string& path) override { return inner_->CanHandleFile(path); }
  string CanonicalizePath(const string& path, Opener opener) override { return inner_->CanonicalizePath(path, opener); }
  bool CanSeek() override { return inner_->CanSeek(); }
  string ExpandPath(const string& path) override { return inner_->ExpandPath(path); }
  Unique<FileSystem> ExtractSubSystem(const string& name) override { return inner_->ExtractSubSystem(name); }
  string GetHomeDirectory() override { return inner_->GetHomeDirectory(); }
  string GetName() const override { return inner_->GetName(); }
  bool IsDisabledForPath(const string& path) override { return inner_->IsDisabledForPath(path); }
  bool IsPathAbsolute(const string& path) override { return inner_->IsPathAbsolute(path); }
  List<string> ListSubSystems() override { return inner_->ListSubSystems(); }
  string PathSeparator(const string& path) override { return inner_->PathSeparator(path); }
  void RegisterCompressionFilesystem(Unique<duckdb::CompressedFileSystem> added) override { inner_->RegisterCompressionFilesystem(std::move(added)); }
  void RegisterSubSystem(Unique<FileSystem> added) override { inner_->RegisterSubSystem(std::move(added)); }
  void SetDisabledFileSystems(const List<string>& names) override { inner_->SetDisabledFileSystems(names); }
  bool SubSystemIsDisabled(const string& name) override { return inner_->SubSystemIsDisabled(name); }
  void UnregisterSubSystem(const string& name) override { inner_->UnregisterSubSystem(name); }
  Handle OpenCompressedFile(duckdb::QueryContext context, Handle file, bool write) override { return inner_->OpenCompressedFile(context, std::move(file), write); }

  void CreateDirectoriesRecursive(const string& path, Opener opener) override { inner_->CreateDirectoriesRecursive(Guard(path, opener), opener); }
  void CreateDirectory(const string& path, Opener opener) override { inner_->CreateDirectory(Guard(path, opener), opener); }
  bool CreateDirectoryExtended(const string& path, const duckdb::CreateDirectoryOptions& options, Opener opener) override { return inner_->CreateDirectoryExtended(Guard(path, opener), options, opener); }
  bool DirectoryExists(const string& path, Opener opener) override { return inner_->DirectoryExists(Guard(path, opener), opener); }
  bool FileExists(const string& path, Opener opener) override { return inner_->FileExists(Guard(path, opener), opener); }
  duckdb::optional<duckdb::FileMetadata> GetStatsIfExists(const Info& file, Opener opener) override { Guard(file.path, opener); return inner_->GetStatsIfExists(file, opener); }
  List<Info> Glob(const string& path, duckdb::FileOpener* opener) override { return inner_->Glob(Guard(path, opener), opener); }
  bool IsPipe(const string& path, Opener opener) override { return inner_->IsPipe(Guard(path, opener), opener); }
  Unique<duckdb::MemoryMappedFile> MemoryMapFile(const Info& file, Flags flags, const duckdb::MMapOptions& options, Opener opener) override { Guard(file.path, opener); return inner_->MemoryMapFile(file, flags, options, opener); }
  void MoveFile(const string& from, const string& to, Opener opener) override { inner_->MoveFile(Guard(from, opener), Guard(to, opener), opener); }
  Handle OpenFile(const string& path, Flags flags, Opener opener) override { return OpenFileExtended(Info(path), flags, opener); }
  void RemoveDirectory(const string& path, Opener opener) override { inner_->RemoveDirectory(Guard(path, opener), opener); }
  bool RemoveDirectoryExtended(const string& path, const duckdb::RemoveDirectoryOptions& options, Opener opener) override { return inner_->RemoveDirectoryExtended(Guard(path, opener), options, opener); }
  void RemoveFile(const string& path, Opener opener) override { inner_->RemoveFile(Guard(path, opener), opener); }
  bool TryRemoveFile(const string& path, Opener opener) override { return inner_->TryRemoveFile(Guard(path, opener), opener); }
  bool ListFiles(const string& path, const std::function<void(const string&, bool)>& visit, duckdb::FileOpener* opener) override { return inner_->ListFiles(Guard(path, opener), visit, opener); }
  // clang-format on

  /// Opens a file in the wrapped file system.
  Handle OpenInner(const Info& file, const Flags& flags, Opener opener) {
    return (Inner().*&Access::OpenFileExtended)(file, flags, opener);
  }
  FileSystem& Inner() { return *inner_; }

 protected:
  virtual const string& Guard(const string& path, Opener opener) = 0;

  bool SupportsOpenFileExtended() const override { return true; }
  bool SupportsListFilesExtended() const override { return true; }
  bool SupportsGlobExtended() const override { return true; }

  bool ListFilesExtended(const string& path, const std::function<void(Info&)>& visit, Opener opener) override {
    return (Inner().*&Access::ListFilesExtended)(Guard(path, opener), visit, opener);
  }
  Unique<duckdb::MultiFileList> GlobFilesExtended(const string& path, const duckdb::FileGlobInput& input,
                                                  Opener opener) override {
    return (Inner().*&Access::GlobFilesExtended)(Guard(path, opener), input, opener);
  }

  Unique<FileSystem> inner_;

 private:
  /// Names the protected members, so that they can be called on another object.
  struct Access : FileSystem {
    using FileSystem::GlobFilesExtended;
    using FileSystem::ListFilesExtended;
    using FileSystem::OpenFileExtended;
  };
};

}  // namespace duckseal

// DuckDB's official binary exports no C++ symbols, and its source files cannot be linked one by one. This file supplies
// the few that deriving from its classes needs.

#include <nlohmann/json.hpp>

#include "duckdb/common/compressed_file_system.hpp"
#include "duckdb/common/encryption_state.hpp"
#include "duckdb/common/file_system.hpp"
#include "duckdb/common/memory_mapped_file.hpp"
#include "duckdb/common/multi_file/multi_file_list.hpp"
#include "duckdb/storage/statistics/node_statistics.hpp"
#include "engine/errors.hpp"

namespace {

std::string AsEngineError(const char* type, const std::string& message) {
  const nlohmann::json json = {{"exception_type", type}, {"exception_message", message}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

[[noreturn]] void Unsupported(const char* operation) {
  duckseal::ThrowToEngine("Not implemented", std::string("duckseal's files do not support ") + operation);
}

}  // namespace

void duckseal::ThrowToEngine(const char* type, const std::string& message) {
  throw std::runtime_error(AsEngineError(type, message));
}

// NOLINTBEGIN(readability-named-parameter,performance-unnecessary-value-param,readability-inconsistent-declaration-parameter-name)
namespace duckdb {

using Opener = optional_ptr<FileOpener>;

Exception::Exception(ExceptionType type, const string& message)
    : std::runtime_error(AsEngineError(type == ExceptionType::NOT_IMPLEMENTED ? "Not implemented"
                                       : type == ExceptionType::INTERNAL      ? "INTERNAL"
                                                                              : "Invalid Input",
                                       message)) {}
InternalException::InternalException(const string& message) : Exception(ExceptionType::INTERNAL, message) {}
InvalidInputException::InvalidInputException(const string& message)
    : Exception(ExceptionType::INVALID_INPUT, message) {}
NotImplementedException::NotImplementedException(const string& message)
    : Exception(ExceptionType::NOT_IMPLEMENTED, message) {}
void ThrowNullUniquePtrDereference() { throw InternalException("duckseal used a null pointer"); }
void ThrowNullSharedPtrDereference() { ThrowNullUniquePtrDereference(); }
void ThrowVectorIndexOutOfBounds(idx_t, idx_t) { throw InternalException("duckseal read past the end of a list"); }
void ThrowOptionalPointerNotSet() { ThrowNullUniquePtrDereference(); }

// Checks in DuckDB's headers name these. Only a build with a sanitizer fails to see that they are never reached.
void ThrowVectorBackOnEmpty() { ThrowVectorIndexOutOfBounds(0, 0); }

template <>
ExceptionFormatValue ExceptionFormatValue::CreateFormatValue(const string&) {
  throw InternalException("duckseal failed one of DuckDB's checks");
}

string Exception::ConstructMessageRecursive(const string& message, std::vector<ExceptionFormatValue>&) {
  return message;
}

FileCompressionType::FileCompressionType() : compression("uncompressed") {}
bool FileCompressionType::IsUncompressed() const { return compression == "uncompressed"; }

// Our code runs this destructor only for maps of values that are empty.
Value::~Value() = default;

FileHandle::FileHandle(FileSystem& owner, string name, FileOpenFlags mode)
    : file_system(owner), path(std::move(name)), flags(std::move(mode)) {}
FileHandle::~FileHandle() = default;
idx_t FileHandle::GetProgress() { return file_system.SeekPosition(*this); }
FileCompressionType FileHandle::GetFileCompressionType() { return {}; }
bool FileHandle::CanSeek() { return file_system.CanSeek(); }

// clang-format off
MultiFileList::MultiFileList() = default;
MultiFileList::~MultiFileList() = default;
bool MultiFileList::FileIsAvailable(idx_t) const { return true; }
MultiFileCount MultiFileList::GetFileCount(idx_t) const { return MultiFileCount(GetTotalFileCount()); }
unique_ptr<MultiFileList> MultiFileList::ComplexFilterPushdown(ClientContext&, const MultiFileOptions&, MultiFilePushdownInfo&, vector<unique_ptr<Expression>>&) const { return nullptr; }
unique_ptr<MultiFileList> MultiFileList::DynamicFilterPushdown(MultiFileDynamicPushdownInfo&) const { return nullptr; }
unique_ptr<NodeStatistics> MultiFileList::GetCardinality(ClientContext&) const { return nullptr; }
unique_ptr<MultiFileList> MultiFileList::Copy() const { Unsupported("Copy"); }
vector<OpenFileInfo> MultiFileList::GetAllFiles() const { Unsupported("GetAllFiles"); }
vector<OpenFileInfo> MultiFileList::GetDisplayFileList(optional_idx) const { return GetAllFiles(); }

FileSystem::~FileSystem() = default;
bool FileSystem::CanHandleFile(const string&) { return false; }
bool FileSystem::CanSeek() { return true; }
string FileSystem::CanonicalizePath(const string& path, Opener) { return path; }
bool FileSystem::DirectoryExists(const string&, Opener) { return false; }
string FileSystem::ExpandPath(const string& path) { return path; }
bool FileSystem::FileExists(const string&, Opener) { return false; }
optional<timestamp_t> FileSystem::GetCacheValidUntil(FileHandle& handle) { return Stats(handle).cache_valid_until; }
FileType FileSystem::GetFileType(FileHandle&) { return FileType::FILE_TYPE_REGULAR; }
timestamp_t FileSystem::GetLastModifiedTime(FileHandle& handle) { return Stats(handle).last_modification_time; }
optional<FileMetadata> FileSystem::GetStatsIfExists(const OpenFileInfo&, Opener) { return nullopt; }
string FileSystem::GetVersionTag(FileHandle& handle) { return Stats(handle).version_tag; }
FileWriteMode FileSystem::GetWriteMode(FileHandle&) { return FileWriteMode::SEQUENTIAL; }
bool FileSystem::IsLocalFileSystem() const { return false; }
bool FileSystem::IsManuallySet() { return false; }
bool FileSystem::IsPathAbsolute(const string&) { return true; }
bool FileSystem::IsPipe(const string&, Opener) { return false; }
string FileSystem::PathSeparator(const string&) { return "/"; }
void FileSystem::Reset(FileHandle& handle) { Seek(handle, 0); }
bool FileSystem::SupportsGlobExtended() const { return false; }
bool FileSystem::SupportsListFilesExtended() const { return false; }
bool FileSystem::SupportsOpenFileExtended() const { return false; }
bool FileSystem::Trim(FileHandle&, idx_t, idx_t) { return false; }
bool FileSystem::TryGetNetworkThroughput(FileHandle&, NetworkThroughputEstimate&) { return false; }

#define DUCKSEAL_UNSUPPORTED(result, name, ...) result FileSystem::name(__VA_ARGS__) { Unsupported(#name); }
DUCKSEAL_UNSUPPORTED(void, AbortFileWrite, FileHandle&)
DUCKSEAL_UNSUPPORTED(void, CreateDirectoriesRecursive, const string&, Opener)
DUCKSEAL_UNSUPPORTED(void, CreateDirectory, const string&, Opener)
DUCKSEAL_UNSUPPORTED(bool, CreateDirectoryExtended, const string&, const CreateDirectoryOptions&, Opener)
DUCKSEAL_UNSUPPORTED(unique_ptr<FileSystem>, ExtractSubSystem, const string&)
DUCKSEAL_UNSUPPORTED(void, FileSync, FileHandle&)
DUCKSEAL_UNSUPPORTED(int64_t, GetFileSize, FileHandle&)
DUCKSEAL_UNSUPPORTED(string, GetHomeDirectory)
DUCKSEAL_UNSUPPORTED(vector<OpenFileInfo>, Glob, const string&, FileOpener*)
DUCKSEAL_UNSUPPORTED(unique_ptr<MultiFileList>, GlobFilesExtended, const string&, const FileGlobInput&, Opener)
DUCKSEAL_UNSUPPORTED(bool, IsDisabledForPath, const string&)
DUCKSEAL_UNSUPPORTED(bool, ListFiles, const string&, const std::function<void(const string&, bool)>&, FileOpener*)
DUCKSEAL_UNSUPPORTED(bool, ListFilesExtended, const string&, const std::function<void(OpenFileInfo&)>&, Opener)
DUCKSEAL_UNSUPPORTED(vector<string>, ListSubSystems)
DUCKSEAL_UNSUPPORTED(unique_ptr<MemoryMappedFile>, MemoryMapFile, const OpenFileInfo&, FileOpenFlags, const MMapOptions&, Opener)
DUCKSEAL_UNSUPPORTED(void, MoveFile, const string&, const string&, Opener)
DUCKSEAL_UNSUPPORTED(bool, OnDiskFile, FileHandle&)
DUCKSEAL_UNSUPPORTED(unique_ptr<FileHandle>, OpenCompressedFile, QueryContext, unique_ptr<FileHandle>, bool)
DUCKSEAL_UNSUPPORTED(unique_ptr<FileHandle>, OpenFile, const string&, FileOpenFlags, Opener)
DUCKSEAL_UNSUPPORTED(unique_ptr<FileHandle>, OpenFileExtended, const OpenFileInfo&, FileOpenFlags, Opener)
DUCKSEAL_UNSUPPORTED(int64_t, Read, FileHandle&, void*, int64_t)
DUCKSEAL_UNSUPPORTED(void, Read, FileHandle&, void*, int64_t, idx_t)
DUCKSEAL_UNSUPPORTED(void, RegisterCompressionFilesystem, unique_ptr<CompressedFileSystem>)
DUCKSEAL_UNSUPPORTED(void, RegisterSubSystem, unique_ptr<FileSystem>)
DUCKSEAL_UNSUPPORTED(void, RemoveDirectory, const string&, Opener)
DUCKSEAL_UNSUPPORTED(bool, RemoveDirectoryExtended, const string&, const RemoveDirectoryOptions&, Opener)
DUCKSEAL_UNSUPPORTED(void, RemoveFile, const string&, Opener)
DUCKSEAL_UNSUPPORTED(void, RemoveFiles, const vector<string>&, Opener)
DUCKSEAL_UNSUPPORTED(void, Seek, FileHandle&, idx_t)
DUCKSEAL_UNSUPPORTED(idx_t, SeekPosition, FileHandle&)
DUCKSEAL_UNSUPPORTED(void, SetDisabledFileSystems, const vector<string>&)
DUCKSEAL_UNSUPPORTED(FileMetadata, Stats, FileHandle&)
DUCKSEAL_UNSUPPORTED(bool, SubSystemIsDisabled, const string&)
DUCKSEAL_UNSUPPORTED(void, Truncate, FileHandle&, int64_t)
DUCKSEAL_UNSUPPORTED(bool, TryRemoveFile, const string&, Opener)
DUCKSEAL_UNSUPPORTED(void, UnregisterSubSystem, const string&)
DUCKSEAL_UNSUPPORTED(int64_t, Write, FileHandle&, void*, int64_t)
DUCKSEAL_UNSUPPORTED(void, Write, FileHandle&, void*, int64_t, idx_t)
// clang-format on

}  // namespace duckdb
// NOLINTEND(readability-named-parameter,performance-unnecessary-value-param,readability-inconsistent-declaration-parameter-name)

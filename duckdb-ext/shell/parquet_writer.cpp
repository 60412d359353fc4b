// The one file outside engine/ that sees DuckDB's file handles, since a server must not contain it.

#include "shell/parquet_writer.hpp"

#include <fcntl.h>

#include "core/base/host_file.hpp"
#include "core/base/lasting_name.hpp"
#include "core/crypto/encoding.hpp"
#include "core/parquet/encryptor.hpp"
#include "core/parquet/format.hpp"
#include "duckdb/common/file_opener.hpp"
#include "engine/assumptions.hpp"
#include "engine/encrypted_file_system.hpp"
#include "engine/errors.hpp"
#include "engine/own_handle.hpp"

namespace duckseal {
namespace {

using duckdb::FileOpenFlags;

class HandleSink final : public ByteSink {
 public:
  explicit HandleSink(duckdb::FileHandle& file) : file_(file) {}

  void Write(Bytes bytes) override {
    while (!bytes.empty()) {
      const int64_t written =
          file_.file_system.Write(file_, const_cast<char*>(bytes.data()), static_cast<int64_t>(bytes.size()));
      if (written <= 0) throw Error("the file system took no more bytes; check that the disk has room");
      bytes.remove_prefix(written);
    }
  }

 private:
  duckdb::FileHandle& file_;
};

/// A file without a name, which a kill leaves no trace of. Gramine and some file systems have none.
std::unique_ptr<HostFile> TryNamelessFile(const std::string& folder) {
  try {
    return std::make_unique<HostFile>(folder, O_TMPFILE | O_WRONLY);
  } catch (const Error&) {
    return nullptr;
  }
}

/// A CSV file may begin with "PARENT", but not with the zeros of the length that follows.
bool IsDuckDbsOwnFormat(Bytes start) {
  return StartsWith(start, parquet::kEncryptedMagic) && start.size() >= 8 && start[6] == 0 && start[7] == 0;
}

/// Throws if a folder in `path` is a partition on a column that `write_keys` gives a key of its own.
void RefusePartitionOnKeyedColumn(const std::string& path, const std::string& write_keys) {
  if (write_keys.empty()) return;
  const auto keys = parquet::WriteKeys::Parse(write_keys);
  for (const std::string_view folder : Split(std::string_view(path).substr(0, path.rfind('/') + 1), '/')) {
    if (folder.find('=') == std::string_view::npos) continue;
    const std::string name = Lower(PercentDecoded(folder.substr(0, folder.find('='))));
    for (const auto& column : keys.columns) {
      if (!StartsWith(Lower(column.name) + ".", name + ".")) continue;
      ThrowToEngine("Invalid Input", "Column " + Quoted(column.name) +
                                         " has its own key, so it cannot be a partition " +
                                         "column: the paths would reveal its values. Partition on another column");
    }
  }
}

/// The first bytes tell what is being written. Plain Parquet goes to encrypted scratch space, since encrypting needs
/// the footer first, and from there to its place on Close. Anything else is refused,
/// or goes straight through.
class EncryptingHandle final : public OwnHandle {
 public:
  EncryptingHandle(EncryptedFileSystem& files, duckdb::OpenFileInfo file, const FileOpenFlags& mode, Opener opener,
                   std::string write_keys)
      : OwnHandle(file.path, mode, file.path),
        files_(files),
        file_(std::move(file)),
        opener_(opener),
        write_keys_(std::move(write_keys)) {}

  uint64_t Size() override { return size_; }

  void WriteAt(Bytes bytes, uint64_t offset) override {
    if (offset != size_ || closed_) throw Error("with duckseal_write_keys set, files are written from start to end");
    if (bytes.empty()) return;
    if (size_ == 0) Begin(bytes);
    size_ += bytes.size();
    if (staged_) {
      staged_->WriteAt(bytes, offset);
    } else {
      HandleSink(*out_).Write(bytes);
    }
  }

  void Abort() override {
    closed_ = true;
    staged_.reset();
    if (out_) out_->file_system.AbortFileWrite(*out_);
    out_.reset();
  }

  void Close() override {
    if (std::exchange(closed_, true)) return;
    if (size_ == 0) Begin({});
    if (staged_) {
      NamingFile("write", path, [&] { Publish(); });
    } else {
      out_->Close();
    }
  }

 private:
  void RefusePlaintext() {
    const bool is_stored = path != "/dev/stdout" && path != "/dev/stderr" && path != "/dev/null";
    if (!is_stored || files_.Setting(opener_, kAllowPlainWritesSetting) == "true") return;
    closed_ = true;
    ThrowToEngine("Invalid Input", "duckseal_write_keys is set, and only Parquet can be encrypted, so " + Quoted(path) +
                                       " would be plaintext. Write Parquet, RESET duckseal_write_keys, or SET " +
                                       kAllowPlainWritesSetting + " = true");
  }

  void Begin(Bytes start) {
    if (!StartsWith(start, parquet::kPlainMagic)) {
      if (!IsDuckDbsOwnFormat(start)) RefusePlaintext();
      out_ = files_.OpenInner(file_, flags, opener_);
      return;
    }
    RefusePartitionOnKeyedColumn(path, write_keys_);
    const std::string folder = files_.Setting(opener_, "temp_directory");
    if (folder.empty()) throw Error("encrypting needs scratch space. SET temp_directory to a folder");
    staged_.emplace(folder);
  }

  void EncryptTo(ByteSink& sink) {
    KeyWrapper wrapper;
    // One thread, because an enclave has no more than DuckDB was given.
    parquet::Encrypt(*staged_, sink, parquet::WriteKeys::Parse(write_keys_), *files_.State().ring.Current().keys,
                     wrapper, 1);
    staged_.reset();
  }

  void EncryptTo(const duckdb::OpenFileInfo& target, bool must_sync) {
    out_ =
        files_.OpenInner(target, FileOpenFlags::FILE_FLAGS_WRITE | FileOpenFlags::FILE_FLAGS_FILE_CREATE_NEW, opener_);
    HandleSink sink(*out_);
    EncryptTo(sink);
    if (must_sync) out_->file_system.FileSync(*out_);
    out_->Close();
    out_.reset();
  }

  /// People delete the plaintext once COPY returns, so the file has to outlast a power cut.
  void PublishLocally(const std::string& folder, const std::string& hidden) {
    if (const auto nameless = TryNamelessFile(folder)) {
      EncryptTo(*nameless);
      nameless->Sync();
      nameless->Link(hidden);
    } else {
      EncryptTo(hidden, true);
    }
    files_.Inner().MoveFile(hidden, path, opener_);
    SyncName(path);
  }

  void Publish() {
    FileSystem& host = files_.Inner();
    if (flags.ExclusiveCreate() && host.FileExists(path, opener_)) throw Error("it already exists");
    const bool is_local = path.find("://") == std::string::npos;
    const size_t name = path.rfind('/') + 1;
    const std::string folder = name == 0 ? "./" : path.substr(0, name);
    const std::string unfinished = is_local ? folder + ".duckseal-" + Hex(RandomBytes(8)) + ".tmp" : path;
    try {
      if (is_local) {
        PublishLocally(folder, unfinished);
      } else {
        EncryptTo(file_, false);  // An object store shows nothing until the file is closed.
      }
    } catch (...) {
      Abort();
      host.TryRemoveFile(unfinished, opener_);
      throw;
    }
  }

  using FileSystem = duckdb::FileSystem;

  EncryptedFileSystem& files_;
  duckdb::OpenFileInfo file_;
  Opener opener_;
  std::string write_keys_;
  std::optional<ScratchFile> staged_;
  Handle out_;
  uint64_t size_ = 0;
  bool closed_ = false;
};

class ParquetWriter final : public FileWriter {
 public:
  explicit ParquetWriter(std::shared_ptr<const SharedWriteKeys> shared_keys) : shared_keys_(std::move(shared_keys)) {}

  Handle Open(EncryptedFileSystem& files, const duckdb::OpenFileInfo& file, const FileOpenFlags& flags,
              Opener opener) override {
    const bool is_new = !flags.OpenForReading() && !flags.OpenForAppending();
    const std::string write_keys = is_new ? WriteKeysOf(files, opener) : "";
    if (write_keys.empty()) return files.OpenInner(file, flags, opener);
    return duckdb::make_uniq<EncryptingHandle>(files, file, flags, opener, write_keys);
  }

  // A partition's folder is made before its file, and its name would already give the value away.
  void CheckNewFolder(EncryptedFileSystem& files, const std::string& path, Opener opener) override {
    RefusePartitionOnKeyedColumn(path + "/", WriteKeysOf(files, opener));
  }

  bool IsEncrypting(EncryptedFileSystem& files, Opener opener) override { return !WriteKeysOf(files, opener).empty(); }

 private:
  /// Empty if SQL's new files are not to be encrypted.
  std::string WriteKeysOf(EncryptedFileSystem& files, Opener opener) const {
    if (!assumptions::IsFromSql(opener)) return {};
    const std::string own = files.Setting(opener, kWriteKeysSetting);
    const std::optional<std::string> keys = own.empty() ? shared_keys_->Latest() : own;
    if (!keys) {
      ThrowToEngine("Invalid Input",
                    "The last SET of duckseal_write_keys failed, or its cursor or connection has closed. SET it again, "
                    "or to write plaintext, RESET it");
    }
    return *keys;
  }

  const std::shared_ptr<const SharedWriteKeys> shared_keys_;
};

}  // namespace

void InstallParquetWriter(DatabaseState& state, std::shared_ptr<const SharedWriteKeys> shared_keys) {
  state.writer = std::make_shared<ParquetWriter>(std::move(shared_keys));
}

}  // namespace duckseal

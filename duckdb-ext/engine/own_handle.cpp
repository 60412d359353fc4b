#include "engine/own_handle.hpp"

#include "engine/errors.hpp"

namespace duckseal {

using duckdb::idx_t;

class OwnHandle::Dispatcher final : public duckdb::FileSystem {
 public:
  static Dispatcher& Instance() {
    static auto* const dispatcher = new Dispatcher;
    return *dispatcher;
  }

  std::string GetName() const override { return "DucksealFiles"; }

  void Read(FileHandle& file, void* out, int64_t size, idx_t offset) override {
    NamingFile("read", Own(file).shown_path_, [&] { Own(file).ReadAt(static_cast<char*>(out), size, offset); });
  }

  int64_t Read(FileHandle& file, void* out, int64_t size) override {
    OwnHandle& own = Own(file);
    size = std::min(size, static_cast<int64_t>(own.Size() - std::min(own.Size(), own.position_)));
    if (size > 0) Read(file, out, size, own.position_);
    own.position_ += size;
    return size;
  }

  void Write(FileHandle& file, void* bytes, int64_t size, idx_t offset) override {
    NamingFile("write", Own(file).shown_path_,
               [&] { Own(file).WriteAt(Bytes(static_cast<char*>(bytes), size), offset); });
  }

  int64_t Write(FileHandle& file, void* bytes, int64_t size) override {
    Write(file, bytes, size, Own(file).position_);
    Own(file).position_ += size;
    return size;
  }

  void Truncate(FileHandle& file, int64_t size) override {
    NamingFile("write", Own(file).shown_path_, [&] { Own(file).Resize(size); });
  }

  int64_t GetFileSize(FileHandle& file) override { return static_cast<int64_t>(Own(file).Size()); }
  duckdb::FileMetadata Stats(FileHandle& file) override { return Own(file).Describe(); }
  void FileSync(FileHandle& /*file*/) override {}
  void AbortFileWrite(FileHandle& file) override { Own(file).Abort(); }
  void Seek(FileHandle& file, idx_t offset) override { Own(file).position_ = offset; }
  idx_t SeekPosition(FileHandle& file) override { return Own(file).position_; }
  bool OnDiskFile(FileHandle& file) override { return Own(file).IsOnDisk(); }
  bool TryGetNetworkThroughput(FileHandle& file, duckdb::NetworkThroughputEstimate& out) override {
    return Own(file).Throughput(out);
  }

  /// A deadline in the past keeps decrypted bytes out of DuckDB's file cache, which could outlive the key or the file.
  duckdb::optional<duckdb::timestamp_t> GetCacheValidUntil(FileHandle& /*file*/) override {
    return duckdb::timestamp_t::ninfinity();
  }

 private:
  static OwnHandle& Own(FileHandle& file) { return static_cast<OwnHandle&>(file); }
};

OwnHandle::OwnHandle(const std::string& opened_path, const duckdb::FileOpenFlags& mode, std::string shown_path)
    : FileHandle(Dispatcher::Instance(), opened_path, mode), shown_path_(std::move(shown_path)) {}

duckdb::FileMetadata OwnHandle::Describe() {
  duckdb::FileMetadata metadata;
  metadata.file_size = static_cast<int64_t>(Size());
  metadata.file_type = duckdb::FileType::FILE_TYPE_REGULAR;
  metadata.cache_valid_until = file_system.GetCacheValidUntil(*this);
  return metadata;
}

void OwnHandle::ReadAt(char* /*out*/, uint64_t /*size*/, uint64_t /*offset*/) { throw Error("it is open for writing"); }
void OwnHandle::WriteAt(Bytes /*bytes*/, uint64_t /*offset*/) { throw Error("it is open for reading"); }
void OwnHandle::Resize(uint64_t /*size*/) { throw Error("it cannot be truncated"); }

}  // namespace duckseal

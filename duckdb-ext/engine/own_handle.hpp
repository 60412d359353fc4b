#pragma once

#include "core/base/io.hpp"
#include "duckdb/common/file_system.hpp"

namespace duckseal {

/// A file that duckseal opened for DuckDB. DuckDB sends operations to a handle's file system; ours sends them back
/// here.
class OwnHandle : public duckdb::FileHandle {
 public:
  /// `shown_path` is the name that errors give.
  OwnHandle(const std::string& opened_path, const duckdb::FileOpenFlags& mode, std::string shown_path);

  virtual uint64_t Size() = 0;
  virtual duckdb::FileMetadata Describe();
  virtual void ReadAt(char* out, uint64_t size, uint64_t offset);
  virtual void WriteAt(Bytes bytes, uint64_t offset);
  virtual void Resize(uint64_t size);
  virtual void Abort() {}
  virtual bool IsOnDisk() { return true; }
  virtual bool Throughput(duckdb::NetworkThroughputEstimate& /*out*/) { return false; }
  void Close() override {}

 protected:
  const std::string& ShownPath() const { return shown_path_; }

 private:
  class Dispatcher;

  std::string shown_path_;
  uint64_t position_ = 0;
};

}  // namespace duckseal

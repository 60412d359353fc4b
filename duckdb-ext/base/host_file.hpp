#pragma once

#include <string>

#include "base/io.hpp"

namespace duckseal {

/// A file descriptor on the host. As a Sink it appends to what it has written.
class HostFile final : public Source, public Sink {
 public:
  /// `flags` and `mode` are those of open(2).
  HostFile(std::string path, int flags, unsigned mode = 0666);
  ~HostFile() override;
  HostFile(const HostFile&) = delete;
  HostFile& operator=(const HostFile&) = delete;

  uint64_t Size() const override;
  void Read(char* out, uint64_t size, uint64_t offset) override;
  void Write(Bytes bytes) override;
  void WriteAt(Bytes bytes, uint64_t offset);
  void Sync();
  const std::string& Path() const { return path_; }

 private:
  [[noreturn]] void Fail(const char* action) const;

  std::string path_;
  int descriptor_;
  uint64_t written_ = 0;
};

}  // namespace duckseal

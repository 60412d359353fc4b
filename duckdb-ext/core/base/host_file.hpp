#pragma once

#include <string>

#include "core/base/io.hpp"

namespace duckseal {

/// A file descriptor on the host. As a ByteSink it appends to what it has written.
class HostFile final : public ByteSource, public ByteSink {
 public:
  /// How errors name the file. Those that may reach a server's analysts say nothing of the host's folders.
  enum class Shown { kPath, kNameOnly };

  /// `flags` and `mode` are those of open(2).
  HostFile(std::string path, int flags, unsigned mode = 0666, Shown shown = Shown::kPath);
  /// Takes over an open descriptor.
  HostFile(int descriptor, const std::string& name) : path_(name), shown_name_(name), descriptor_(descriptor) {}
  ~HostFile() override;
  HostFile(const HostFile&) = delete;
  HostFile& operator=(const HostFile&) = delete;

  uint64_t Size() const override;
  void Read(char* out, uint64_t size, uint64_t offset) override;
  /// It does not go by the size, which Gramine remembers from the first time that it saw the path.
  std::string ReadWhole(uint64_t largest);
  /// Neither does this. It gives less than `size` only at the end of the file.
  std::string ReadUpTo(uint64_t size, uint64_t offset);
  void Write(Bytes bytes) override;
  void WriteAt(Bytes bytes, uint64_t offset);
  void Truncate(uint64_t size);
  void Sync();
  /// A further descriptor, which stays open through `exec`.
  int Duplicate() const;
  /// Gives a name to a file that was opened with O_TMPFILE.
  void Link(const std::string& path);
  const std::string& Path() const { return path_; }
  const std::string& ShownName() const { return shown_name_; }

 private:
  [[noreturn]] void Fail(std::string_view action) const;

  std::string path_;
  std::string shown_name_;
  int descriptor_;
  uint64_t written_ = 0;
};

/// Makes a new or renamed entry of the folder outlast a power cut, but not under Gramine: see lasting_name.hpp.
void SyncFolder(const std::string& folder);

}  // namespace duckseal

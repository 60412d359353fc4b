#include "core/base/host_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/base/text.hpp"

namespace duckseal {

HostFile::HostFile(std::string path, int flags, unsigned mode, Shown shown)
    : path_(std::move(path)),
      shown_name_(shown == Shown::kPath ? path_ : path_.substr(path_.rfind('/') + 1)),
      descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) Fail("open");
}

HostFile::~HostFile() { close(descriptor_); }

void HostFile::Fail(std::string_view action) const {
  const int code = errno;
  std::string message =
      "cannot " + std::string(action) + " " + Quoted(shown_name_) + ": " + std::generic_category().message(code);
  if (code == ENOSPC || code == EDQUOT) {
    message += ". Free some disk space and try again";
  } else if (code == EACCES && action == "write") {  // This is how Gramine reports ENOSPC.
    message += ". The disk may be full; free some space and try again";
  }
  throw Error(message);
}

uint64_t HostFile::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) Fail("examine");
  return static_cast<uint64_t>(status.st_size);
}

void HostFile::Read(char* out, uint64_t size, uint64_t offset) {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, out + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) throw Damaged(Quoted(shown_name_) + " ends too early");
    if (count < 0 && errno != EINTR) Fail("read");
    if (count > 0) done += static_cast<uint64_t>(count);
  }
}

std::string HostFile::ReadUpTo(uint64_t size, uint64_t offset) {
  constexpr uint64_t kPieceSize = uint64_t{64} << 10U;
  std::string bytes;
  for (ssize_t count = -1; count != 0 && bytes.size() < size;) {
    const size_t done = bytes.size();
    bytes.resize(std::min(size, done + kPieceSize));
    count = pread(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) Fail("read");
    bytes.resize(done + std::max<ssize_t>(count, 0));
  }
  return bytes;
}

std::string HostFile::ReadWhole(uint64_t largest) {
  std::string whole = ReadUpTo(largest + 1, 0);
  if (whole.size() > largest) throw Damaged(Quoted(shown_name_) + " is too large to be that kind of file");
  return whole;
}

int HostFile::Duplicate() const {
  const int duplicate = dup(descriptor_);  // NOLINT(android-cloexec-dup)
  if (duplicate < 0) Fail("keep");
  return duplicate;
}

void HostFile::WriteAt(Bytes bytes, uint64_t offset) {
  for (uint64_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count <= 0 && errno != EINTR) Fail("write");
    if (count > 0) done += static_cast<uint64_t>(count);
  }
}

void HostFile::Write(Bytes bytes) {
  WriteAt(bytes, written_);
  written_ += bytes.size();
}

void HostFile::Truncate(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) Fail("write");
}

void HostFile::Sync() {
  if (fsync(descriptor_) != 0) Fail("write");
}

void HostFile::Link(const std::string& path) {
  const std::string self = "/proc/self/fd/" + std::to_string(descriptor_);
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) Fail("write");
}

void SyncFolder(const std::string& folder) {
  // Not every file system can sync a folder, and the caller could do nothing about that.
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace duckseal

#include "base/host_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace duckseal {

HostFile::HostFile(std::string path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) Fail("open");
}

HostFile::~HostFile() { close(descriptor_); }

void HostFile::Fail(const char* action) const {
  const int code = errno;
  const char* advice = code == ENOSPC || code == EDQUOT ? ". Free some disk space and try again" : "";
  throw Error(std::string("cannot ") + action + " " + Quoted(path_) + ": " + std::generic_category().message(code) +
              advice);
}

uint64_t HostFile::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) Fail("examine");
  return static_cast<uint64_t>(status.st_size);
}

void HostFile::Read(char* out, uint64_t size, uint64_t offset) {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, out + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) throw Damaged(Quoted(path_) + " ends too early");
    if (count < 0 && errno != EINTR) Fail("read");
    if (count > 0) done += static_cast<uint64_t>(count);
  }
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

void HostFile::Sync() {
  if (fsync(descriptor_) != 0) Fail("write");
}

}  // namespace duckseal

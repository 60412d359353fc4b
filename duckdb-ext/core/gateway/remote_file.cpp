#include "core/gateway/remote_file.hpp"

#include <algorithm>
#include <utility>

namespace duckseal::gateway {
namespace {

/// Each request has its own time limit, so a slow link gets through a long read.
constexpr uint64_t kLargestRead = uint64_t{8} << 20U;
constexpr int kMostChanges = 5;

}  // namespace

std::unique_ptr<RemoteFile> RemoteFile::Open(const std::string& path, Mode mode) try {
  std::shared_ptr<Client> client = Client::Serving(path);
  if (!client) throw Failure("no gateway serves it. Start with `duckseal run` or `duckseal sql`");
  return std::make_unique<RemoteFile>(std::move(client), path, mode);
} catch (const Missing&) {
  return nullptr;
}

std::unique_ptr<RemoteFile> RemoteFile::OpenWhole(const std::string& path, uint64_t largest) {
  for (int changes = 0;; changes++) {
    std::unique_ptr<RemoteFile> file = Open(path, Mode::kWhole);
    if (!file) return nullptr;
    if (file->Size() > largest) throw Damaged("it is too large to be that kind of file");
    try {
      // It grows with what arrives, and not with what the gateway claims.
      std::string whole;
      while (whole.size() < file->Size()) {
        whole += file->ReadString(std::min(kLargestRead, file->Size() - whole.size()), whole.size());
      }
      file->opening_.tail = std::move(whole);
      return file;
    } catch (const Changed&) {
      if (changes == kMostChanges) throw;
    }
  }
}

RemoteFile::RemoteFile(std::shared_ptr<Client> client, std::string path, Mode mode)
    : client_(std::move(client)), path_(std::move(path)), mode_(mode), opening_(client_->Open(path_, mode)) {}

// NOLINTNEXTLINE(misc-no-recursion): a file that has moved has no place to move to
void RemoteFile::Read(char* out, uint64_t size, uint64_t offset) {
  if (offset > Size() || size > Size() - offset) throw Damaged("a read reaches past the end of the file");
  const uint64_t tail_start = is_forgotten_ ? Size() : Size() - opening_.tail.size();
  const uint64_t end = offset + size;
  const uint64_t split = std::clamp(tail_start, offset, end);
  if (split < end) opening_.tail.copy(out + (split - offset), end - split, split - tail_start);
  try {
    for (uint64_t start = offset; start < split; start += kLargestRead) {
      Fetch(out + (start - offset), {start, std::min(split, start + kLargestRead)});
    }
  } catch (const Failure&) {
    has_failed_ = true;
    throw;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): a file that has moved has no place to move to
void RemoteFile::Fetch(char* out, Span wanted) {
  std::unique_lock lock(mutex_);
  const std::vector<Span> ahead = std::exchange(expected_, {});
  RemoteFile* moved = moved_.get();
  lock.unlock();
  try {
    if (moved == nullptr) return client_->Read(path_, mode_, Version(), wanted, out, ahead);
  } catch (const Missing&) {
    moved = Follow();
    if (moved == nullptr) throw;
  }
  moved->Expect(ahead);
  moved->Read(out, wanted.Size(), wanted.start);
}

RemoteFile* RemoteFile::Follow() {
  const std::lock_guard lock(mutex_);
  if (!moved_ && !moved_path_.empty()) moved_ = Open(moved_path_, mode_);
  return moved_.get();
}

void RemoteFile::Expect(const std::vector<Span>& ranges) {
  if (mode_ == Mode::kUncached) return;
  const uint64_t tail_start = Size() - opening_.tail.size();
  const std::lock_guard lock(mutex_);
  for (const Span& range : ranges) {
    if (range.start < tail_start) expected_.push_back({range.start, std::min(range.end, tail_start)});
  }
}

// NOLINTNEXTLINE(misc-no-recursion): a file that has moved has no place to move to
bool RemoteFile::Forget() {
  if (mode_ != Mode::kCached || has_failed_) return false;
  const std::lock_guard lock(mutex_);
  if (moved_) return moved_->Forget();
  if (!is_forgotten_) client_->Open(path_, Mode::kAnew);
  is_forgotten_ = true;
  return true;
}

}  // namespace duckseal::gateway

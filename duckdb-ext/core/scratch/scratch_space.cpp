#include "core/scratch/scratch_space.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/buffer.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal {
namespace {

constexpr std::string_view kPrefix = "duckseal-";
constexpr std::string_view kSuffix = ".scratch";
constexpr int kNew = O_RDWR | O_CREAT | O_EXCL;

struct OwnFiles {
  std::mutex mutex;
  std::set<std::string> paths;
  /// Those that were made for them.
  std::set<std::string> folders;
  bool is_exiting = false;

  void Remove(const std::string& path) {
    unlink(path.c_str());
    const std::string folder = path.substr(0, path.rfind('/'));
    if (folders.count(folder) > 0 && rmdir(folder.c_str()) == 0) folders.erase(folder);
  }
};

OwnFiles& TheOwnFiles() {
  static auto* const files = new OwnFiles;  // Never destroyed: DuckDB's threads may outlive static objects.
  return *files;
}

const std::string& AsOwn(const std::string& path) {
  const std::lock_guard lock(TheOwnFiles().mutex);
  TheOwnFiles().paths.insert(path);
  return path;
}

void RemoveIfExiting(const std::string& path) {
  OwnFiles& own = TheOwnFiles();
  const std::lock_guard lock(own.mutex);
  if (own.is_exiting) own.Remove(path);
}

std::string NewFileIn(const std::string& folder) {
  std::string path =
      std::filesystem::path(folder) / (std::string(kPrefix) + Hex(RandomBytes(12)) + std::string(kSuffix));
  std::error_code ignored;
  const bool is_new_folder = std::filesystem::create_directories(folder, ignored);
  ScratchSpace::PrepareFolder(folder);
  OwnFiles& own = TheOwnFiles();
  const std::lock_guard lock(own.mutex);
  if (is_new_folder) own.folders.insert(folder);
  return path;
}

uint64_t WholePages(uint64_t size) { return (size + 4095) / 4096 * 4096; }

std::string Nonce(uint64_t counter) {
  std::string nonce(kNonceSize - sizeof counter, '\0');
  Append(nonce, counter);
  return nonce;
}

}  // namespace

void ScratchSpace::PrepareFolder(const std::string& folder) {
  std::error_code ignored;  // Opening a file there reports what matters.
  std::filesystem::create_directories(folder, ignored);
  for (std::filesystem::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (!StartsWith(name, kPrefix) || !EndsWith(name, kSuffix)) continue;
    const std::lock_guard lock(TheOwnFiles().mutex);
    if (TheOwnFiles().paths.count(entry->path()) == 0) unlink(entry->path().c_str());
  }
}

void ScratchSpace::LeaveNothingBehind() {
  OwnFiles& own = TheOwnFiles();
  const std::lock_guard lock(own.mutex);
  own.is_exiting = true;
  for (const std::string& path : own.paths) own.Remove(path);
}

ScratchSpace::ScratchSpace(const std::string& folder)
    : key_(RandomKey(16)), file_(AsOwn(NewFileIn(folder)), kNew, 0600, HostFile::Shown::kNameOnly) {
  RemoveIfExiting(Path());
}

ScratchSpace::ScratchSpace(const std::string& path, Bytes head)
    : key_(RandomKey()), file_(AsOwn(path), kNew, 0600, HostFile::Shown::kNameOnly), end_(WholePages(head.size())) {
  RemoveIfExiting(Path());
  RewriteHead(head);
}

ScratchSpace::ScratchSpace(const std::string& path, Secret key)
    : key_(std::move(key)), file_(path, O_RDONLY | O_NONBLOCK, 0, HostFile::Shown::kNameOnly), is_kept_(true) {}

ScratchSpace::~ScratchSpace() {
  if (is_kept_) return;
  OwnFiles& own = TheOwnFiles();
  const std::lock_guard lock(own.mutex);
  own.Remove(Path());
  own.paths.erase(Path());
}

void ScratchSpace::Keep() {
  file_.Sync();
  const std::lock_guard lock(TheOwnFiles().mutex);
  TheOwnFiles().paths.erase(Path());
  is_kept_ = true;
}

ScratchSpace::Block ScratchSpace::Write(Bytes plain) {
  if (is_kept_) throw Error("a finished store cannot be changed");
  Block block{0, plain.size(), next_nonce_++, {}};
  const Buffer sealed(plain.size());
  Aes aes(Aes::Mode::kGcm, key_.Reveal());
  aes.Begin(Aes::Direction::kEncrypt, Nonce(block.nonce));
  aes.Update(plain, sealed.Data());
  aes.WriteTag(block.tag.data());
  block.host_offset = Allocate(WholePages(block.size));
  try {
    file_.WriteAt({sealed.Data(), plain.size()}, block.host_offset);
  } catch (const Error&) {
    Free(block);
    throw;
  }
  return block;
}

void ScratchSpace::Read(const Block& block, char* out) {
  std::string problem;
  try {
    file_.Read(out, block.size, block.host_offset);
    Aes aes(Aes::Mode::kGcm, key_.Reveal());
    aes.Begin(Aes::Direction::kDecrypt, Nonce(block.nonce));
    aes.Update({out, block.size}, out);
    if (aes.VerifyTag({block.tag.data(), block.tag.size()})) return;
    problem = "a block of " + Quoted(file_.ShownName()) + " was altered, exchanged or replayed on the host";
  } catch (const Error&) {
    if (!is_kept_) throw;
    problem = "the host has cut " + Quoted(file_.ShownName()) + " short, or cannot read it";
  }
  OPENSSL_cleanse(out, block.size);
  if (!is_kept_) throw Error(problem + ". Check the host, then run the query again");
  // Also if the disk has failed the read: a store with a bad sector would otherwise be opened again for ever.
  unlink(Path().c_str());
  throw Error(problem + ". The store is given up. Run the query again; in a shell, open the dataset again first");
}

void ScratchSpace::ForgetHole(uint64_t offset, uint64_t size) {
  holes_by_offset_.erase(offset);
  holes_by_size_.erase({size, offset});
}

uint64_t ScratchSpace::Allocate(uint64_t size) {
  const std::lock_guard lock(mutex_);
  const auto fit = holes_by_size_.lower_bound({size, 0});
  if (fit == holes_by_size_.end()) {
    largest_end_ = std::max<uint64_t>(largest_end_, end_ + size);
    return std::exchange(end_, end_ + size);
  }
  const auto [hole_size, offset] = *fit;
  ForgetHole(offset, hole_size);
  if (hole_size > size) {
    holes_by_offset_[offset + size] = hole_size - size;
    holes_by_size_.emplace(hole_size - size, offset + size);
  }
  return offset;
}

void ScratchSpace::Free(const Block& block) {
  if (is_kept_) return;
  uint64_t start = block.host_offset;
  uint64_t end = start + WholePages(block.size);
  const std::lock_guard lock(mutex_);
  if (const auto after = holes_by_offset_.find(end); after != holes_by_offset_.end()) {
    end += after->second;
    ForgetHole(after->first, after->second);
  }
  if (auto before = holes_by_offset_.lower_bound(start); before != holes_by_offset_.begin()) {
    --before;
    if (before->first + before->second == start) {
      start = before->first;
      ForgetHole(before->first, before->second);
    }
  }
  if (end == end_) {
    end_ = start;
  } else {
    holes_by_offset_[start] = end - start;
    holes_by_size_.emplace(end - start, start);
  }
}

}  // namespace duckseal

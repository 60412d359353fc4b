#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "core/base/host_file.hpp"
#include "core/crypto/aes.hpp"

namespace duckseal {

/// One host file of encrypted blocks, under a random key of its own. Only the object that made the file writes to it.
///
/// The host gets ciphertext alone. Each block's nonce and tag are kept elsewhere, and no nonce is used twice, so a
/// block that is altered, moved or replaced by an earlier one fails its tag.
class ScratchSpace {
 public:
  struct Block {
    uint64_t host_offset = 0;
    uint64_t size = 0;
    uint64_t nonce = 0;
    std::array<char, kTagSize> tag{};
  };

  /// Makes the folder if need be, and unlinks other processes' scratch files in it. That is safe even while those run,
  /// since they work through their descriptors; and it needs no lock or process id, neither of which works under
  /// Gramine.
  static void PrepareFolder(const std::string& folder);
  /// Unlinks this process's files, and any that it makes from now on. For an exit that runs no destructors.
  static void LeaveNothingBehind();

  /// Prepares the folder first.
  explicit ScratchSpace(const std::string& folder);
  /// A new file, which may come to be kept. `head` goes before the blocks, in the clear.
  ScratchSpace(const std::string& path, Bytes head);
  /// One that was kept.
  ScratchSpace(const std::string& path, Secret key);
  ~ScratchSpace();
  ScratchSpace(const ScratchSpace&) = delete;
  ScratchSpace& operator=(const ScratchSpace&) = delete;

  Block Write(Bytes plain);
  /// A kept file that fails is removed, so that nobody opens it again.
  void Read(const Block& block, char* out);
  void Free(const Block& block);

  void RewriteHead(Bytes head) { file_.WriteAt(head, 0); }
  /// Syncs the file. It then outlasts the process, and gets no further block.
  void Keep();
  const std::string& Path() const { return file_.Path(); }
  const Secret& Key() const { return key_; }
  /// The most that it has had on the disk at once.
  uint64_t BytesWritten() const { return largest_end_; }

 private:
  uint64_t Allocate(uint64_t size);
  void ForgetHole(uint64_t offset, uint64_t size);

  Secret key_;
  HostFile file_;
  std::atomic<bool> is_kept_{false};
  std::atomic<uint64_t> largest_end_{0};
  std::atomic<uint64_t> next_nonce_{0};

  std::mutex mutex_;
  uint64_t end_ = 0;
  std::map<uint64_t, uint64_t> holes_by_offset_;
  std::set<std::pair<uint64_t, uint64_t>> holes_by_size_;
};

}  // namespace duckseal

#pragma once

#include <cstddef>
#include <memory>

namespace duckseal {

/// Uninitialized working memory. Buffers are reused, because fresh pages cost a fault natively and far more in an
/// enclave. The next user sees the old contents, so only ciphertext belongs here.
class Buffer {
 public:
  explicit Buffer(size_t size = 0);
  ~Buffer();
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }

  char* Data() const { return block_.bytes.get(); }
  size_t Capacity() const { return block_.bytes ? block_.size : 0; }

  struct Block {
    std::unique_ptr<char[]> bytes;
    size_t size = 0;
  };

 private:
  Block block_;
};

}  // namespace duckseal

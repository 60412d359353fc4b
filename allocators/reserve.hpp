#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace duckseal::allocation_guard {

/// A small heap in a mapping of its own, which `malloc` cannot reach. Any thread may give a block back.
///
/// It is a buddy allocator: a block's size is a power of two, and a free block merges with the other half of the block
/// that it was split from. So what has been given back is whole again, whatever the order of the requests.
class Reserve {
 public:
  /// Returns false if the memory cannot be mapped. Until then the reserve is empty.
  bool Open(size_t size);

  /// The block is aligned to its size, up to a page. Null if none is free, or if it would be over a quarter of all.
  void* Take(size_t size);
  void GiveBack(void* block);
  size_t SizeOf(const void* block) const { return size_t{1} << tags_[IndexOf(block)].order; }
  bool Holds(const void* block) const {
    const size_t size = size_.load(std::memory_order_acquire);
    return size != 0 && OffsetOf(block) < size;
  }

  size_t Size() const { return size_; }
  size_t BytesTaken() const { return taken_; }
  bool HasBlockOf(size_t size);

 private:
  /// A block of order n has 2^n bytes.
  static constexpr unsigned kSmallestOrder = 5;

  struct FreeBlock {
    FreeBlock* previous;
    FreeBlock* next;
  };
  /// It is valid where a block starts.
  struct Tag {
    uint8_t order : 7;
    bool is_free : 1;
  };

  size_t OffsetOf(const void* block) const {
    return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(start_);
  }
  size_t IndexOf(const void* block) const { return OffsetOf(block) >> kSmallestOrder; }
  static unsigned OrderFor(size_t size);
  unsigned FirstFreeOrder(unsigned least) const;
  void List(char* block, unsigned order);
  void Unlist(char* block);

  char* start_ = nullptr;
  std::atomic<size_t> size_{0};
  std::atomic<size_t> taken_{0};
  unsigned largest_order_ = 0;
  Tag* tags_ = nullptr;
  std::mutex mutex_;
  std::array<FreeBlock*, 64> free_{};
};

}  // namespace duckseal::allocation_guard

#include "allocators/reserve.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace duckseal::allocation_guard {

bool Reserve::Open(size_t size) {
  const unsigned largest_order = OrderFor(size / 4 + 1) - 1;
  const size_t largest = size_t{1} << largest_order;
  size = size / largest * largest;
  // With EDMM, MAP_NORESERVE leaves a page out of the enclave until it is used.
  void* mapping = mmap(nullptr, size + (size >> kSmallestOrder) * sizeof(Tag), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return false;
  const std::lock_guard lock(mutex_);
  start_ = static_cast<char*>(mapping);
  tags_ = reinterpret_cast<Tag*>(start_ + size);
  largest_order_ = largest_order;
  for (size_t offset = 0; offset < size; offset += largest) List(start_ + offset, largest_order);
  size_.store(size, std::memory_order_release);
  return true;
}

unsigned Reserve::OrderFor(size_t size) {
  unsigned order = kSmallestOrder;
  while (order < 63 && (size_t{1} << order) < size) order++;
  return order;
}

/// Above `largest_order_` if there is none.
unsigned Reserve::FirstFreeOrder(unsigned least) const {
  unsigned order = least;
  while (order <= largest_order_ && free_[order] == nullptr) order++;
  return order;
}

void Reserve::List(char* block, unsigned order) {
  auto* listed = new (block) FreeBlock{nullptr, free_[order]};
  if (listed->next != nullptr) listed->next->previous = listed;
  free_[order] = listed;
  tags_[IndexOf(block)] = {static_cast<uint8_t>(order), true};
}

void Reserve::Unlist(char* block) {
  const auto* listed = reinterpret_cast<FreeBlock*>(block);
  Tag& tag = tags_[IndexOf(block)];
  (listed->previous != nullptr ? listed->previous->next : free_[tag.order]) = listed->next;
  if (listed->next != nullptr) listed->next->previous = listed->previous;
  tag.is_free = false;
}

void* Reserve::Take(size_t size) {
  const unsigned wanted = OrderFor(size);
  const std::lock_guard lock(mutex_);
  unsigned order = FirstFreeOrder(wanted);
  if (order > largest_order_) return nullptr;
  auto* block = reinterpret_cast<char*>(free_[order]);
  Unlist(block);
  while (order > wanted) {
    order--;
    List(block + (size_t{1} << order), order);
  }
  tags_[IndexOf(block)] = {static_cast<uint8_t>(order), false};
  taken_ += size_t{1} << order;
  return block;
}

void Reserve::GiveBack(void* block) {
  const std::lock_guard lock(mutex_);
  size_t offset = OffsetOf(block);
  unsigned order = tags_[IndexOf(block)].order;
  taken_ -= size_t{1} << order;
  for (; order < largest_order_; order++) {
    char* buddy = start_ + (offset ^ (size_t{1} << order));
    const Tag tag = tags_[IndexOf(buddy)];
    if (!tag.is_free || tag.order != order) break;
    Unlist(buddy);
    offset &= ~(size_t{1} << order);
  }
  List(start_ + offset, order);
}

bool Reserve::HasBlockOf(size_t size) {
  const std::lock_guard lock(mutex_);
  return FirstFreeOrder(OrderFor(size)) <= largest_order_;
}

}  // namespace duckseal::allocation_guard

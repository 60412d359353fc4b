#include "server/heap_commit.hpp"

#include <chrono>
#include <new>

#include "allocators/routed_heap.hpp"
#include "core/base/host_log.hpp"

namespace duckseal::server {
namespace {

constexpr size_t kPageSize = 4096;
/// So large that mimalloc keeps none for the thread that took it.
constexpr size_t kBlockSize = size_t{4} << 20U;
/// The main loop pauses for up to 50 ms after each step.
constexpr std::chrono::milliseconds kStepTime{200};
/// A step ends even if the host stops the clock.
constexpr size_t kMostBlocksInStep = 32;

}  // namespace

HeapCommit::HeapCommit(uint64_t size)
    : size_(size), goal_(size == 0 ? 0 : routed_heap::BytesHeld() + size), is_done_(size == 0) {
  blocks_.reserve(size / kBlockSize);
}

void HeapCommit::Tick(ThreadPool& pool) {
  if (is_stepping_ || is_done_) return;
  is_stepping_ = true;
  try {
    pool.Run([this] { Step(); });
  } catch (const std::bad_alloc&) {
    is_stepping_ = false;
  }
}

bool HeapCommit::AddBlock() {
  if (blocks_.size() == size_ / kBlockSize || routed_heap::BytesHeld() >= goal_) return false;
  volatile char* bytes = blocks_.emplace_back(new char[kBlockSize]).get();
  for (size_t offset = 0; offset < kBlockSize; offset += kPageSize) bytes[offset] = 0;
  return true;
}

void HeapCommit::Step() noexcept {
  try {
    const auto end = std::chrono::steady_clock::now() + kStepTime;
    for (size_t count = 0; !is_done_ && count < kMostBlocksInStep && std::chrono::steady_clock::now() < end; count++) {
      is_done_ = !AddBlock();
    }
    if (is_done_) {
      blocks_.clear();
      LogToHost("the roles' memory has been added to the enclave");
    }
  } catch (const std::bad_alloc&) {  // Queries have grown the heap as far as it goes.
    blocks_.clear();
    is_done_ = true;
  }
  is_stepping_ = false;
}

}  // namespace duckseal::server

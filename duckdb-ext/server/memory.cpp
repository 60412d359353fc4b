#include "server/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "allocators/allocation_guard.hpp"
#include "base/error.hpp"
#include "server/thread_pool.hpp"

namespace duckseal::server {
namespace {

constexpr size_t kPageSize = 4096;
constexpr size_t kStackGuardSize = size_t{64} << 10U;
/// The size of DuckDB's buffers.
constexpr size_t kBlockSize = size_t{256} << 10U;

using Block = std::unique_ptr<char[]>;

std::vector<Block> TakeHeap(uint64_t size, bool touch) {
  std::vector<Block> blocks(size / kBlockSize);
  for (Block& block : blocks) {
    block.reset(new (std::nothrow) char[kBlockSize]);
    if (!block || !touch) continue;
    volatile char* bytes = block.get();
    for (size_t offset = 0; offset < kBlockSize; offset += kPageSize) bytes[offset] = 0;
  }
  return blocks;
}

}  // namespace

void SetThreadStacks() {
  pthread_attr_t attributes;
  const bool is_set = pthread_attr_init(&attributes) == 0 &&
                      pthread_attr_setstacksize(&attributes, allocation_guard::kStackSize) == 0 &&
                      pthread_attr_setguardsize(&attributes, kStackGuardSize) == 0 &&
                      pthread_setattr_default_np(&attributes) == 0 && pthread_attr_destroy(&attributes) == 0;
  if (!is_set) throw Error("the size of the threads' stacks could not be set");
}

void PrepareForWorkers(size_t threads, uint64_t heap_to_commit) {
  // An arena cannot use what another has freed, so each starts with room for the owner's requests.
  const uint64_t share = std::max<uint64_t>(heap_to_commit / threads, allocation_guard::kHeadroom);
  std::mutex mutex;
  std::condition_variable all_arrived;
  size_t arrived = 0;
  ThreadPool pool(threads, allocation_guard::ExemptThisThread);
  for (size_t i = 0; i < threads; i++) {
    pool.Run([&] {
      const std::vector<Block> held = TakeHeap(share, heap_to_commit > 0);
      std::unique_lock lock(mutex);
      arrived++;
      all_arrived.notify_all();
      all_arrived.wait(lock, [&] { return arrived == threads; });
    });
  }
}

void ScrubFreeMemory(uint64_t size) {
  struct Mapping {
    void* start;
    size_t size;
  };
  // Reserved beforehand, since nothing can be allocated while all is mapped.
  constexpr size_t kMostMappings = 4096;
  std::vector<Mapping> mappings;
  mappings.reserve(kMostMappings);
  uint64_t left = size;
  for (uint64_t piece = size; piece >= kPageSize && mappings.size() < kMostMappings;) {
    void* start = MAP_FAILED;
    if (piece <= left) start = mmap(nullptr, piece, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
      piece /= 2;
    } else {
      mappings.push_back({start, piece});
      left -= piece;
    }
  }
  for (const Mapping& mapping : mappings) munmap(mapping.start, mapping.size);
}

}  // namespace duckseal::server

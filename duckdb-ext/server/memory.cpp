#include "server/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <vector>

#include "allocators/allocation_guard.hpp"
#include "allocators/routed_heap.hpp"
#include "core/base/error.hpp"
#include "server/thread_pool.hpp"

namespace duckseal::server {
namespace {

constexpr size_t kPageSize = 4096;
constexpr size_t kStackGuardSize = size_t{64} << 10U;

}  // namespace

void SetThreadStacks() {
  pthread_attr_t attributes;
  const bool is_set = pthread_attr_init(&attributes) == 0 &&
                      pthread_attr_setstacksize(&attributes, allocation_guard::kStackSize) == 0 &&
                      pthread_attr_setguardsize(&attributes, kStackGuardSize) == 0 &&
                      pthread_setattr_default_np(&attributes) == 0 && pthread_attr_destroy(&attributes) == 0;
  if (!is_set) throw Error("the size of the threads' stacks could not be set");
}

void OpenReserves(size_t connections, uint64_t planned_heap) {
  if (!allocation_guard::OpenReserves(connections, planned_heap)) {
    throw Error("the server's reserves of memory could not be set aside. Raise memory, or lower max_connections");
  }
}

void BeginAnalystThread() { routed_heap::SetUpThread(); }

void BeginOwnerThread() {
  allocation_guard::SetPurpose(allocation_guard::Purpose::kOwner);
  routed_heap::SetUpThread();
}

void PrepareForWorkers(size_t threads) {
  // A pool's threads all live until it ends.
  const ThreadPool pool(threads, [] {});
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

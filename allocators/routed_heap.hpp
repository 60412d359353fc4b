#pragma once

// The process's `malloc` as a home for DuckDB's buffer memory. LD_PRELOAD decides which allocator that is.

#include <cstddef>
#include <cstdint>
#include <string>

namespace duckseal::routed_heap {

void* Allocate(size_t size);
/// Returns false, and does nothing, for memory that DuckDB got from its bundled allocator before the switch.
bool TryFree(void* pointer);

/// The total size of all allocations so far.
uint64_t BytesServed();

/// "glibc", "jemalloc" or "mimalloc": the library that `malloc` really resolves to. Otherwise that library's path.
std::string MallocName();
/// The memory in use now, from that allocator's own statistics.
uint64_t BytesHeld();

/// Has the allocator make its records of this thread now, while there is memory for them.
void SetUpThread();
/// For a thread that is going to be idle. With mimalloc, what other threads free in its pages is otherwise of no use
/// until it allocates again.
void GiveUpThreadsPages();

}  // namespace duckseal::routed_heap

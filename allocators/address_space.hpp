#pragma once

// Keeps the last of the address space from the heap, which would never give it back. Gramine maps its own memory there
// as it needs it: to accept a connection, to poll, to write a file, and to start the program again after a lock.
//
// jemalloc and mimalloc grow through `mmap`, which the guard replaces. glibc's malloc calls the kernel directly, so for
// it some space is mapped in advance, and freed once the heap has had the rest.

#include <cstdint>

namespace duckseal::allocation_guard {

/// Starts the watch. The first `planned_heap` bytes of mappings pass unchecked. Returns false if there is no room.
bool WatchAddressSpace(uint64_t planned_heap);

/// Frees the space that was mapped in advance, if the time has come. One thread calls it.
void FreeBallastIfNeeded();

/// Only with glibc's malloc, and from then on its blocks have to be checked.
bool IsBallastFreed();

/// For a block from glibc's malloc: whether that took the last of the address space for it.
bool TookSpareAddressSpace(const void* block);

}  // namespace duckseal::allocation_guard

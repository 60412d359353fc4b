#pragma once

// What a server does about its address space as it starts. Without EDMM that space is the enclave, and the allocators
// never give any of it back.

#include <cstddef>
#include <cstdint>

namespace duckseal::server {

/// Gives every later thread the stack that allocators/allocation_guard.hpp counts on, whatever `ulimit -s` says, and a
/// guard that is wider than any stack frame.
void SetThreadStacks();

/// Sets aside what each purpose of allocators/allocation_guard.hpp needs when analysts have filled the heap.
void OpenReserves(size_t connections, uint64_t planned_heap);

/// For the start of a thread, while the allocator still has the memory to set itself up for it.
void BeginAnalystThread();
void BeginOwnerThread();

/// Has `threads` threads run at once, and end. The manifest tells the C library to keep their stacks, so a new
/// database can be started even after the heap has taken all the rest.
void PrepareForWorkers(size_t threads);

/// Maps what is free of the first `size` bytes of address space, and unmaps it. Without EDMM, Gramine zeroes a page
/// when it is mapped and not when it is unmapped, so this is what removes the previous program's data.
void ScrubFreeMemory(uint64_t size);

}  // namespace duckseal::server

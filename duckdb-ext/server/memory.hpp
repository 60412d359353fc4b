#pragma once

// What a server does about its address space as it starts. Without EDMM that space is the enclave, and the allocators
// never give any of it back.

#include <cstddef>
#include <cstdint>

namespace duckseal::server {

/// Gives every later thread the stack that allocators/allocation_guard.hpp counts on, whatever `ulimit -s` says, and a
/// guard that is wider than any stack frame.
void SetThreadStacks();

/// Has `threads` threads run at once, and end. The manifest tells the C library to keep their stacks, so DuckDB's
/// workers can be started even after the heap has taken all the rest. Meanwhile they fill `heap_to_commit` bytes of
/// the heap's arenas and free them, which with EDMM adds those pages to the enclave.
void PrepareForWorkers(size_t threads, uint64_t heap_to_commit);

/// Maps what is free of the first `size` bytes of address space, and unmaps it. Without EDMM, Gramine zeroes a page
/// when it is mapped and not when it is unmapped, so this is what removes the previous program's data.
void ScrubFreeMemory(uint64_t size);

}  // namespace duckseal::server

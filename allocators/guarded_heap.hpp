#pragma once

// What the replaced functions of entry_points.cpp do. allocation_guard.hpp says why.

#include <cstddef>

namespace duckseal::allocation_guard {

/// C code does not always look for a null pointer, so it is refused later than code that gets an exception.
enum class OnFailure { kThrows, kReturnsNull };

/// Null if neither the heap nor the thread's reserve has it. `alignment` is a power of two, or 0 for `malloc`'s.
void* Allocate(size_t size, size_t alignment, OnFailure on_failure);
void* AllocateZeroed(size_t size);
void* Reallocate(void* block, size_t size);
void Free(void* block);
size_t UsableSize(void* block);

/// Throws a `std::bad_alloc` if an analyst's thread is too deep in its stack.
void RequireStack();

}  // namespace duckseal::allocation_guard

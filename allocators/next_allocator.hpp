#pragma once

#include <sys/types.h>

#include <cstddef>

namespace duckseal::allocation_guard {

/// The functions that the guard stands in front of: the chosen allocator's, and the C library's `mmap`.
struct NextAllocator {
  void* (*malloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*memalign)(size_t, size_t);
  void (*free)(void*);
  size_t (*usable_size)(void*);
  void* (*mmap)(void*, size_t, int, int, int, off_t);
  bool is_glibc;
};

extern NextAllocator next_allocator;
void FindNextAllocator();

/// The loader allocates before any constructor has run. There is only one thread then.
inline const NextAllocator& Next() {
  if (next_allocator.malloc == nullptr) FindNextAllocator();
  return next_allocator;
}

}  // namespace duckseal::allocation_guard

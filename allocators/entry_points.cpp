// The allocation functions of C and C++ that the guard replaces. A block from a reserve must never reach the allocator,
// so every way to free or resize one is here, even those that the C++ library would pass on: jemalloc has its own.

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "allocators/guarded_heap.hpp"
#include "allocators/heap_meters.hpp"
#include "allocators/planning_stop.hpp"

namespace {

using duckseal::allocation_guard::Allocate;
using duckseal::allocation_guard::AllocateZeroed;
using duckseal::allocation_guard::OnFailure;
using duckseal::allocation_guard::Reallocate;
using duckseal::allocation_guard::RequireStack;
using duckseal::allocation_guard::UsableSize;

void* New(size_t size, std::align_val_t alignment = {}) {
  RequireStack();
  duckseal::planning_stop::ThrowIfDue();
  size = duckseal::heap_meters::WithRoomForLabel(std::max<size_t>(size, 1));
  void* block = Allocate(size, static_cast<size_t>(alignment), OnFailure::kThrows);
  if (block == nullptr) throw std::bad_alloc();
  duckseal::heap_meters::Charge(block);
  return block;
}

void Free(void* block) {
  duckseal::heap_meters::Credit(block);
  duckseal::allocation_guard::Free(block);
}

void* NewOrNull(size_t size, std::align_val_t alignment = {}) {
  return Allocate(std::max<size_t>(size, 1), static_cast<size_t>(alignment), OnFailure::kReturnsNull);
}

bool Overflows(size_t count, size_t size, size_t& product) {
  if (!__builtin_mul_overflow(count, size, &product)) return false;
  errno = ENOMEM;
  return true;
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" {

void* malloc(size_t size) noexcept { return Allocate(size, 0, OnFailure::kReturnsNull); }
void* realloc(void* block, size_t size) noexcept { return Reallocate(block, size); }
void free(void* block) noexcept { Free(block); }
size_t malloc_usable_size(void* block) noexcept { return UsableSize(block); }

void* calloc(size_t count, size_t size) noexcept {
  size_t total = 0;
  return Overflows(count, size, total) ? nullptr : AllocateZeroed(total);
}

void* reallocarray(void* block, size_t count, size_t size) noexcept {
  size_t total = 0;
  return Overflows(count, size, total) ? nullptr : Reallocate(block, total);
}

void* memalign(size_t alignment, size_t size) noexcept { return Allocate(size, alignment, OnFailure::kReturnsNull); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || (alignment & (alignment - 1)) != 0) return EINVAL;
  void* block = memalign(alignment, size);
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

}  // extern "C"

using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

void* operator new(size_t size) { return New(size); }
void* operator new[](size_t size) { return New(size); }
void* operator new(size_t size, Alignment alignment) { return New(size, alignment); }
void* operator new[](size_t size, Alignment alignment) { return New(size, alignment); }
void* operator new(size_t size, NoThrow) noexcept { return NewOrNull(size); }
void* operator new[](size_t size, NoThrow) noexcept { return NewOrNull(size); }
void* operator new(size_t size, Alignment alignment, NoThrow) noexcept { return NewOrNull(size, alignment); }
void* operator new[](size_t size, Alignment alignment, NoThrow) noexcept { return NewOrNull(size, alignment); }

void operator delete(void* block) noexcept { Free(block); }
void operator delete[](void* block) noexcept { Free(block); }
void operator delete(void* block, size_t) noexcept { Free(block); }
void operator delete[](void* block, size_t) noexcept { Free(block); }
void operator delete(void* block, Alignment) noexcept { Free(block); }
void operator delete[](void* block, Alignment) noexcept { Free(block); }
void operator delete(void* block, size_t, Alignment) noexcept { Free(block); }
void operator delete[](void* block, size_t, Alignment) noexcept { Free(block); }
void operator delete(void* block, NoThrow) noexcept { Free(block); }
void operator delete[](void* block, NoThrow) noexcept { Free(block); }
void operator delete(void* block, Alignment, NoThrow) noexcept { Free(block); }
void operator delete[](void* block, Alignment, NoThrow) noexcept { Free(block); }

#pragma GCC visibility pop

#include "allocators/next_allocator.hpp"

#include <dlfcn.h>

namespace duckseal::allocation_guard {
namespace {

template <class Function>
void Find(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

NextAllocator next_allocator;

void FindNextAllocator() {
  // Before glibc 2.34, `dlsym` calls `calloc`, and does without the memory if that fails.
  next_allocator.malloc = [](size_t) -> void* { return nullptr; };
  next_allocator.calloc = [](size_t, size_t) -> void* { return nullptr; };
  NextAllocator found{};
  Find(found.malloc, "malloc");
  Find(found.calloc, "calloc");
  Find(found.realloc, "realloc");
  Find(found.memalign, "memalign");
  Find(found.free, "free");
  Find(found.usable_size, "malloc_usable_size");
  Find(found.mmap, "mmap");
  found.is_glibc = reinterpret_cast<void*>(found.malloc) == dlsym(RTLD_NEXT, "__libc_malloc");
  next_allocator = found;
}

}  // namespace duckseal::allocation_guard

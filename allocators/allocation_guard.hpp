#pragma once

// A server preloads its own `operator new`, which refuses an analyst's query two things by throwing `std::bad_alloc`:
//
// - The second half of its stack. DuckDB bounds the nesting of expressions, but not that of everything else, and
//   without EDMM an enclave has no guard pages: an overflow would run on into another role's memory. Nearly all of
//   DuckDB's recursion allocates as it goes; roles/value_limits.hpp covers what does not.
// - The last of the heap. `memory_limit` does not count everything, and the owner must always be able to connect.

#include <cstddef>

extern "C" {
// Weak, since only a server has the library.
__attribute__((weak, visibility("default"))) void duckseal_exempt_thread();
__attribute__((weak, visibility("default"))) bool duckseal_leaves_headroom(size_t just_allocated);
}

namespace duckseal::allocation_guard {

constexpr size_t kStackSize = size_t{8} << 20U;
constexpr size_t kHeadroom = size_t{12} << 20U;

/// For the threads that serve the owner and the handshakes: they may use the last of the heap.
inline void ExemptThisThread() {
  if (duckseal_exempt_thread != nullptr) duckseal_exempt_thread();
}

/// For memory that does not come from `operator new`. If this is false, the caller gives it back and fails.
inline bool LeavesHeadroom(size_t just_allocated) {
  return duckseal_leaves_headroom == nullptr || duckseal_leaves_headroom(just_allocated);
}

}  // namespace duckseal::allocation_guard

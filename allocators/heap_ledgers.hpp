#pragma once

// Whose the heap is. A thread charges what it allocates to its present ledger, and whichever thread frees the memory
// credits that same ledger. So a ledger has exactly what is still allocated, whatever kind of object that is.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

extern "C" {
// Weak, since only a server has the library.
__attribute__((weak, visibility("default"))) uint64_t duckseal_open_ledger();
__attribute__((weak, visibility("default"))) void duckseal_close_ledger(uint64_t ledger);
__attribute__((weak, visibility("default"))) uint64_t duckseal_ledger_bytes(uint64_t ledger);
__attribute__((weak, visibility("default"))) uint64_t duckseal_charge_to(uint64_t ledger);
__attribute__((weak, visibility("default"))) void* duckseal_charged_malloc(size_t size);
}

namespace duckseal::heap_ledgers {

/// The number of no ledger.
constexpr uint64_t kNobody = 0;

inline bool AreKept() { return duckseal_open_ledger != nullptr; }

/// Returns the thread's ledger until now.
inline uint64_t ChargeTo(uint64_t ledger) { return AreKept() ? duckseal_charge_to(ledger) : kNobody; }

/// Like `malloc`, which itself charges nothing. `free` credits the block.
inline void* Allocate(size_t size) { return AreKept() ? duckseal_charged_malloc(size) : std::malloc(size); }

/// While it lives, this thread charges that ledger. What all connections share, such as a cache, is `kNobody`'s.
class Scope {
 public:
  explicit Scope(uint64_t ledger) : outer_(ChargeTo(ledger)) {}
  ~Scope() { ChargeTo(outer_); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const uint64_t outer_;
};

// These are only inside the library.

/// What to allocate for a block of that size that is then given to `Charge`.
size_t WithRoomForLabel(size_t size);
void Charge(void* block);
/// For any block that is about to be freed, or null.
void Credit(void* block);
/// What this thread has charged to any ledger, less what it has credited.
int64_t NetBytesOfThread();

}  // namespace duckseal::heap_ledgers

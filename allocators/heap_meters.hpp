#pragma once

// Whose the heap is. A thread charges what it allocates to its present meter, and whichever thread frees the memory
// credits that same meter. So a meter has exactly what is still allocated, whatever kind of object that is.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

extern "C" {
// Weak, since only a server has the library.
__attribute__((weak, visibility("default"))) uint64_t duckseal_open_meter();
__attribute__((weak, visibility("default"))) void duckseal_close_meter(uint64_t meter);
__attribute__((weak, visibility("default"))) uint64_t duckseal_meter_bytes(uint64_t meter);
__attribute__((weak, visibility("default"))) uint64_t duckseal_charge_to(uint64_t meter);
__attribute__((weak, visibility("default"))) void* duckseal_charged_malloc(size_t size);
}

namespace duckseal::heap_meters {

/// The number of no meter.
constexpr uint64_t kNobody = 0;

inline bool AreKept() { return duckseal_open_meter != nullptr; }

/// Returns the thread's meter until now.
inline uint64_t ChargeTo(uint64_t meter) { return AreKept() ? duckseal_charge_to(meter) : kNobody; }

/// Like `malloc`, which itself charges nothing. `free` credits the block.
inline void* Allocate(size_t size) { return AreKept() ? duckseal_charged_malloc(size) : std::malloc(size); }

/// While it lives, this thread charges that meter. What all connections share, such as a cache, is `kNobody`'s.
class Scope {
 public:
  explicit Scope(uint64_t meter) : outer_(ChargeTo(meter)) {}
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
/// What this thread has charged to any meter, less what it has credited.
int64_t NetBytesOfThread();

}  // namespace duckseal::heap_meters

#pragma once

// A server preloads its own `malloc` and `operator new` in front of the allocator's. `memory_limit` does not count
// everything, so analysts can fill the heap. The guard sees to it that this fails their statements and nothing else:
//
// - When the heap has nothing left, a thread draws on the reserve of its purpose, and on no other.
// - The heap may not take the last of the address space, where Gramine keeps its own records (address_space.hpp).
//
// It also refuses a query the second half of its stack. DuckDB bounds the nesting of expressions, but not that of
// everything else, and without EDMM an enclave has no guard pages: an overflow would run on into another role's memory.
// Nearly all of DuckDB's recursion allocates as it goes; server/roles/value_limits.hpp covers what does not.

#include <cstddef>
#include <cstdint>

namespace duckseal::allocation_guard {

constexpr size_t kStackSize = size_t{8} << 20U;

/// What a thread allocates for.
enum class Purpose : uint8_t {
  /// Every thread's at first. Its reserve lets a statement fail at a point where that is safe, and clean up.
  kAnalyst,
  /// Connections that have not said yet whose they are, and the watchdog.
  kHandshake,
  /// The owner's requests, and the end of a lease. None of that keeps much once it is done.
  kOwner,
  /// An unlock. Its catalog and roles stay, so it must not use up what a lock needs.
  kUnlock,
};

/// Of one reserve, and of the thread that asks.
struct ReserveState {
  /// How many blocks the thread has ever drawn from it.
  uint64_t draws = 0;
  /// Whether the threads of that purpose should give some back before they take more.
  bool is_low = false;
};

extern "C" {
// Weak, since only a server has the library, and not even that under a sanitizer.
#define DUCKSEAL_GUARD __attribute__((weak, visibility("default")))
DUCKSEAL_GUARD bool duckseal_open_reserves(size_t connections, uint64_t planned_heap);
DUCKSEAL_GUARD Purpose duckseal_set_purpose(Purpose purpose);
DUCKSEAL_GUARD void duckseal_read_usage(ReserveState* usage);
DUCKSEAL_GUARD void duckseal_renew_allowance();
DUCKSEAL_GUARD void duckseal_tend_address_space();
#undef DUCKSEAL_GUARD
}

/// Returns false if there is no room for them. `planned_heap` is what the heap can surely grow by.
inline bool OpenReserves(size_t connections, uint64_t planned_heap) {
  return duckseal_open_reserves == nullptr || duckseal_open_reserves(connections, planned_heap);
}

/// Sets this thread's purpose, and returns the earlier one.
inline Purpose SetPurpose(Purpose purpose) {
  return duckseal_set_purpose == nullptr ? purpose : duckseal_set_purpose(purpose);
}

class ScopedPurpose {
 public:
  explicit ScopedPurpose(Purpose purpose) : earlier_(SetPurpose(purpose)) {}
  ~ScopedPurpose() { SetPurpose(earlier_); }
  ScopedPurpose(const ScopedPurpose&) = delete;
  ScopedPurpose& operator=(const ScopedPurpose&) = delete;

 private:
  const Purpose earlier_;
};

/// Of the reserve that this thread draws on.
inline ReserveState ReserveUsage() {
  ReserveState usage;
  if (duckseal_read_usage != nullptr) duckseal_read_usage(&usage);
  return usage;
}

/// For the start of an analyst's message: what the thread drew earlier no longer counts against it.
inline void RenewAllowance() {
  if (duckseal_renew_allowance != nullptr) duckseal_renew_allowance();
}

/// The main thread calls it before it has Gramine do anything that needs memory.
inline void TendAddressSpace() {
  if (duckseal_tend_address_space != nullptr) duckseal_tend_address_space();
}

}  // namespace duckseal::allocation_guard

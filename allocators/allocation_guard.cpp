#include "allocators/allocation_guard.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <new>

namespace {

using duckseal::allocation_guard::kHeadroom;

/// The other half is for walking, without allocating, what was built in this one.
constexpr size_t kStackBudget = duckseal::allocation_guard::kStackSize / 2;
/// A thread looks for headroom each time it has allocated this much.
constexpr size_t kProbeInterval = size_t{128} << 10U;
constexpr size_t kPieceSize = size_t{1} << 20U;

struct ThreadState {
  /// The shallowest frame from which the thread has allocated.
  uintptr_t stack_top;
  size_t unprobed_bytes;
  bool is_exempt;
};

thread_local ThreadState state __attribute__((tls_model("initial-exec")));

class TooDeep final : public std::bad_alloc {
 public:
  const char* what() const noexcept override {
    return "The statement, or a value or type in it, is nested too deeply for this server. Flatten it";
  }
};

/// Destructors allocate too, and an exception from one during unwinding would end the process.
bool MayRefuse() { return !state.is_exempt && std::uncaught_exceptions() == 0; }

bool HasHeadroom() {
  // Volatile, or the compiler would drop an allocation that is never used.
  void* volatile whole = std::malloc(kHeadroom);
  if (whole != nullptr) {
    std::free(whole);
    return true;
  }
  std::array<void* volatile, kHeadroom / kPieceSize> pieces{};
  bool has_all = true;
  for (void* volatile& piece : pieces) {
    piece = std::malloc(kPieceSize);
    if (piece == nullptr) has_all = false;
  }
  for (void* piece : pieces) std::free(piece);
  return has_all;
}

inline bool LeavesHeadroom(size_t just_allocated) {
  state.unprobed_bytes += just_allocated;
  if (state.unprobed_bytes < kProbeInterval) return true;
  if (MayRefuse() && !HasHeadroom()) {
    // The query may still allocate a little, to report its error.
    state.unprobed_bytes = kProbeInterval - kProbeInterval / 8;
    return false;
  }
  state.unprobed_bytes = 0;
  return true;
}

inline void* Allocate(size_t size) {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  state.stack_top = std::max(state.stack_top, frame);
  if (state.stack_top - frame > kStackBudget && MayRefuse()) throw TooDeep();
  void* memory = std::malloc(std::max<size_t>(size, 1));
  if (memory != nullptr && LeavesHeadroom(size)) return memory;
  std::free(memory);
  throw std::bad_alloc();
}

}  // namespace

void duckseal_exempt_thread() { state.is_exempt = true; }
bool duckseal_leaves_headroom(size_t just_allocated) { return LeavesHeadroom(just_allocated); }

// The allocator's own `operator delete` frees what its `malloc` returned.
__attribute__((visibility("default"))) void* operator new(size_t size) { return Allocate(size); }
__attribute__((visibility("default"))) void* operator new[](size_t size) { return Allocate(size); }

#include "allocators/allocation_guard.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <exception>
#include <new>
#include <utility>

#include "allocators/address_space.hpp"
#include "allocators/guarded_heap.hpp"
#include "allocators/next_allocator.hpp"
#include "allocators/reserve.hpp"

namespace duckseal::allocation_guard {
namespace {

constexpr size_t kKibibyte = size_t{1} << 10U;
constexpr size_t kMebibyte = size_t{1} << 20U;
constexpr size_t kPageSize = 4096;
/// The other half is for walking, without allocating, what was built in this one.
constexpr size_t kStackBudget = kStackSize / 2;

// An exception from a destructor ends the process, and DuckDB's destructors allocate. They take little, and in small
// blocks. So an analyst's thread is refused only once it has drawn an allowance, and then first a larger block.
constexpr size_t kSmallBlock = kKibibyte;
constexpr size_t kAllowance = 64 * kKibibyte;
constexpr size_t kAllowanceInSmallBlocks = 256 * kKibibyte;
constexpr size_t kAllowanceOfC = 384 * kKibibyte;

/// The most that one step of a handshake takes, in all and in one block.
constexpr size_t kHandshakeStep = 3 * kMebibyte;
constexpr size_t kLargestHandshakeBlock = 256 * kKibibyte;

struct ThreadState {
  /// The shallowest frame from which the thread has allocated.
  uintptr_t stack_top;
  /// What it has drawn and not given back, since it was last refused or its allowance renewed.
  size_t drawn_bytes;
  std::array<uint64_t, 4> draws;
  Purpose purpose;
  /// A `malloc` that fails is slow, and waits for analysts' threads. So after one, a handshake or an owner's request
  /// goes to its reserve first, until the purpose is set again.
  bool skips_heap;
};

thread_local ThreadState state __attribute__((tls_model("initial-exec")));
std::array<Reserve, 4> reserves;

class TooDeep final : public std::bad_alloc {
 public:
  const char* what() const noexcept override {
    return "The statement, or a value or type in it, is nested too deeply for this server. Flatten it";
  }
};

Reserve& ReserveFor(Purpose purpose) { return reserves[static_cast<size_t>(purpose)]; }

Reserve* ReserveThatHolds(const void* block) {
  for (Reserve& reserve : reserves) {
    if (reserve.Holds(block)) return &reserve;
  }
  return nullptr;
}

/// A second exception during unwinding would end the process.
bool MayRefuse() { return state.purpose == Purpose::kAnalyst && std::uncaught_exceptions() == 0; }

bool IsWithinAllowance(size_t size, OnFailure on_failure) {
  if (size > kAllowance) return false;
  if (on_failure == OnFailure::kReturnsNull) return state.drawn_bytes + size <= kAllowanceOfC;
  // Nothing catches what a worker throws while it records an error.
  const bool is_delicate = size < kSmallBlock || std::current_exception() != nullptr;
  return state.drawn_bytes + size <= (is_delicate ? kAllowanceInSmallBlocks : kAllowance);
}

__attribute__((cold)) void* Draw(size_t size, OnFailure on_failure) {
  Reserve& reserve = ReserveFor(state.purpose);
  void* block = !MayRefuse() || IsWithinAllowance(size, on_failure) ? reserve.Take(size) : nullptr;
  if (block == nullptr) {
    state.drawn_bytes = 0;  // It has an error to report now.
    errno = ENOMEM;
    return nullptr;
  }
  state.skips_heap |= size < kSmallBlock && (state.purpose == Purpose::kHandshake || state.purpose == Purpose::kOwner);
  state.drawn_bytes += reserve.SizeOf(block);
  state.draws[static_cast<size_t>(state.purpose)]++;
  return block;
}

/// Takes what the allocator returned, and gives null if that may not be kept.
void* Vetted(void* block) {
  if (!IsBallastFreed() || !TookSpareAddressSpace(block)) return block;
  Next().free(block);
  return nullptr;
}

bool IsLow(Purpose purpose) {
  Reserve& reserve = ReserveFor(purpose);
  if (reserve.BytesTaken() == 0) return false;
  if (purpose == Purpose::kAnalyst) return reserve.BytesTaken() > reserve.Size() / 4;
  if (purpose != Purpose::kHandshake) return false;
  return reserve.Size() - reserve.BytesTaken() < kHandshakeStep || !reserve.HasBlockOf(kLargestHandshakeBlock);
}

}  // namespace

void* Allocate(size_t size, size_t alignment, OnFailure on_failure) {
  if (state.skips_heap && alignment == 0) {
    if (void* block = Draw(size, on_failure)) return block;
  }
  void* block = Vetted(alignment == 0 ? Next().malloc(size) : Next().memalign(alignment, size));
  if (block != nullptr || alignment > kPageSize) return block;
  return Draw(std::max(size, alignment), on_failure);
}

void* AllocateZeroed(size_t size) {
  if (void* block = Vetted(Next().calloc(1, size))) return block;
  void* block = Draw(size, OnFailure::kReturnsNull);
  return block == nullptr ? nullptr : std::memset(block, 0, size);
}

void* Reallocate(void* block, size_t size) {
  if (block == nullptr) return Allocate(size, 0, OnFailure::kReturnsNull);
  size = std::max<size_t>(size, 1);  // Allocators differ on whether a size of 0 frees the block.
  // What `realloc` returns cannot be vetted, as the old block is gone by then.
  if (!IsBallastFreed() && ReserveThatHolds(block) == nullptr) {
    if (void* resized = Next().realloc(block, size)) return resized;
  }
  void* moved = Allocate(size, 0, OnFailure::kReturnsNull);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(size, UsableSize(block)));
  Free(block);
  return moved;
}

void Free(void* block) {
  if (block == nullptr) return;
  Reserve* reserve = ReserveThatHolds(block);
  if (reserve == nullptr) return Next().free(block);
  state.drawn_bytes -= std::min(state.drawn_bytes, reserve->SizeOf(block));
  reserve->GiveBack(block);
}

size_t UsableSize(void* block) {
  const Reserve* reserve = ReserveThatHolds(block);
  return reserve != nullptr ? reserve->SizeOf(block) : Next().usable_size(block);
}

void RequireStack() {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  state.stack_top = std::max(state.stack_top, frame);
  if (state.stack_top - frame > kStackBudget && MayRefuse()) throw TooDeep();
}

extern "C" {

/// duckseal/deploy/plan.py has room for these sizes.
bool duckseal_open_reserves(size_t connections, uint64_t planned_heap) {
  // A status lists every user, and every connection's query.
  const size_t for_status = connections * 32 * kKibibyte;
  return ReserveFor(Purpose::kAnalyst).Open(4 * kMebibyte + connections * kAllowanceOfC) &&
         ReserveFor(Purpose::kHandshake).Open(12 * kMebibyte) &&
         ReserveFor(Purpose::kOwner).Open(16 * kMebibyte + for_status) &&
         ReserveFor(Purpose::kUnlock).Open(8 * kMebibyte) && WatchAddressSpace(planned_heap);
}

Purpose duckseal_set_purpose(Purpose purpose) {
  state.skips_heap = false;
  return std::exchange(state.purpose, purpose);
}

void duckseal_read_usage(ReserveState* usage) {
  *usage = {state.draws[static_cast<size_t>(state.purpose)], IsLow(state.purpose)};
}

void duckseal_renew_allowance() { state.drawn_bytes = 0; }

void duckseal_tend_address_space() { FreeBallastIfNeeded(); }

}  // extern "C"
}  // namespace duckseal::allocation_guard

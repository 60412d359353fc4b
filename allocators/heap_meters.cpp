#include "allocators/heap_meters.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "allocators/guarded_heap.hpp"

namespace {

using duckseal::heap_meters::kNobody;

/// A meter's number is never used again, and its low bits are its slot. Memory may outlast its meter.
struct Slot {
  std::atomic<uint64_t> meter;
  std::atomic<int64_t> bytes;
};

std::array<Slot, size_t{1} << 16U> slots;
std::atomic<uint64_t> last_number{0};

/// A query's threads would otherwise all write to one counter at each allocation.
constexpr int64_t kMostUnposted = int64_t{64} << 10U;

struct ThreadState {
  uint64_t meter;
  int64_t unposted;
  int64_t net;
};

thread_local ThreadState state __attribute__((tls_model("initial-exec")));

Slot& SlotOf(uint64_t meter) { return slots[meter % slots.size()]; }

bool IsOpen(uint64_t meter) { return meter != kNobody && SlotOf(meter).meter.load(std::memory_order_relaxed) == meter; }

void Post() {
  if (state.unposted != 0 && IsOpen(state.meter)) SlotOf(state.meter).bytes += state.unposted;
  state.unposted = 0;
}

void Enter(uint64_t meter, int64_t bytes) {
  state.net += bytes;
  if (meter != state.meter) {
    SlotOf(meter).bytes += bytes;
    return;
  }
  state.unposted += bytes;
  if (std::abs(state.unposted) > kMostUnposted) Post();
}

// The last eight bytes of a charged block name its meter. Other blocks have data there, so the number is masked with
// the block's address, which is scrambled so that a pointer in those data does not undo it. A false match could only
// make a meter wrong.

uint64_t MaskFor(const void* memory) { return reinterpret_cast<uintptr_t>(memory) * 0x9E3779B97F4A7C15U; }

char* LabelOf(void* memory, size_t usable) { return static_cast<char*>(memory) + usable - sizeof(uint64_t); }

}  // namespace

uint64_t duckseal_open_meter() {
  for (size_t tries = 0; tries < slots.size(); tries++) {
    const uint64_t meter = ++last_number;
    uint64_t holder = kNobody;
    if (!SlotOf(meter).meter.compare_exchange_strong(holder, meter)) continue;
    SlotOf(meter).bytes = 0;
    return meter;
  }
  return kNobody;
}

void duckseal_close_meter(uint64_t meter) { SlotOf(meter).meter = kNobody; }

uint64_t duckseal_meter_bytes(uint64_t meter) {
  Post();
  return std::max<int64_t>(SlotOf(meter).bytes, 0);
}

uint64_t duckseal_charge_to(uint64_t meter) {
  Post();
  const uint64_t outer = state.meter;
  state.meter = meter;
  return outer;
}

void* duckseal_charged_malloc(size_t size) {
  using duckseal::allocation_guard::OnFailure;
  size = duckseal::heap_meters::WithRoomForLabel(size);
  void* block = duckseal::allocation_guard::Allocate(size, 0, OnFailure::kReturnsNull);
  if (block != nullptr) duckseal::heap_meters::Charge(block);
  return block;
}

namespace duckseal::heap_meters {

size_t WithRoomForLabel(size_t size) {
  return state.meter == kNobody || size > PTRDIFF_MAX ? size : size + sizeof(uint64_t);
}

void Charge(void* block) {
  if (!IsOpen(state.meter)) return;
  const size_t usable = allocation_guard::UsableSize(block);
  const uint64_t label = state.meter ^ MaskFor(block);
  std::memcpy(LabelOf(block, usable), &label, sizeof label);
  Enter(state.meter, static_cast<int64_t>(usable));
}

void Credit(void* block) {
  const size_t usable = block == nullptr ? 0 : allocation_guard::UsableSize(block);
  uint64_t label = 0;
  if (usable < sizeof label) return;
  std::memcpy(&label, LabelOf(block, usable), sizeof label);
  const uint64_t meter = label ^ MaskFor(block);
  if (!IsOpen(meter)) return;
  explicit_bzero(LabelOf(block, usable), sizeof label);  // Or the block's next user would credit it again.
  Enter(meter, -static_cast<int64_t>(usable));
}

int64_t NetBytesOfThread() { return state.net; }

}  // namespace duckseal::heap_meters

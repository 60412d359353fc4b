#include "engine/memory_meter.hpp"

#include <algorithm>
#include <utility>

#include "core/base/sql_error.hpp"

namespace duckseal {
namespace {

thread_local MemoryMeter* current = nullptr;

uint64_t BytesIn(uint64_t meter) { return meter == heap_meters::kNobody ? 0 : duckseal_meter_bytes(meter); }

void Close(uint64_t meter) {
  if (meter != heap_meters::kNobody) duckseal_close_meter(meter);
}

}  // namespace

MemoryMeter::MemoryMeter() {
  if (!heap_meters::AreKept()) return;
  heap_ = duckseal_open_meter();
  counted_heap_ = duckseal_open_meter();
  if (heap_ != heap_meters::kNobody && counted_heap_ != heap_meters::kNobody) return;
  Close(heap_);
  Close(counted_heap_);
  throw SqlError("53000", "the server has too many open cursors. Close some, or try again later");
}

MemoryMeter::~MemoryMeter() {
  Close(heap_);
  Close(counted_heap_);
}

uint64_t MemoryMeter::HeapBytes() const { return BytesIn(heap_); }

MemoryMeter::Counted MemoryMeter::CountedBytes() const {
  const std::lock_guard lock(mutex_);
  ForgetFreedBuffers();
  Counted counted{BytesIn(counted_heap_), 0};
  for (const Buffer& buffer : buffers_) {
    const std::shared_ptr<const void> alive = buffer.alive.lock();
    if (alive) (IsPinned(alive.get()) ? counted.pinned : counted.spillable) += buffer.bytes;
  }
  return counted;
}

void MemoryMeter::AddBuffer(std::weak_ptr<const void> buffer, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (buffers_.size() == buffers_.capacity()) {
    ForgetFreedBuffers();
    buffers_.reserve(2 * buffers_.size());
  }
  buffers_.push_back({std::move(buffer), bytes});
}

void MemoryMeter::ForgetFreedBuffers() const {
  const auto is_freed = [](const Buffer& buffer) { return buffer.alive.expired(); };
  buffers_.erase(std::remove_if(buffers_.begin(), buffers_.end(), is_freed), buffers_.end());
}

MemoryMeter* MemoryMeter::OfThisThread() { return current; }

MemoryMeter::Scope::Scope(MemoryMeter& meter) : outer_(std::exchange(current, &meter)), heap_(meter.heap_) {}

MemoryMeter::Scope::~Scope() { current = outer_; }

}  // namespace duckseal

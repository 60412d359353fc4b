#include "engine/ledger.hpp"

#include <algorithm>
#include <utility>

#include "base/sql_error.hpp"

namespace duckseal {
namespace {

thread_local Ledger* current = nullptr;

uint64_t BytesIn(uint64_t ledger) { return ledger == heap_ledgers::kNobody ? 0 : duckseal_ledger_bytes(ledger); }

void Close(uint64_t ledger) {
  if (ledger != heap_ledgers::kNobody) duckseal_close_ledger(ledger);
}

}  // namespace

Ledger::Ledger() {
  if (!heap_ledgers::AreKept()) return;
  heap_ = duckseal_open_ledger();
  counted_heap_ = duckseal_open_ledger();
  if (heap_ != heap_ledgers::kNobody && counted_heap_ != heap_ledgers::kNobody) return;
  Close(heap_);
  Close(counted_heap_);
  throw SqlError("53000", "the server has too many open cursors. Close some, or try again later");
}

Ledger::~Ledger() {
  Close(heap_);
  Close(counted_heap_);
}

uint64_t Ledger::HeapBytes() const { return BytesIn(heap_); }

Ledger::Counted Ledger::CountedBytes() const {
  const std::lock_guard lock(mutex_);
  ForgetFreedBuffers();
  Counted counted{BytesIn(counted_heap_), 0};
  for (const Buffer& buffer : buffers_) {
    const std::shared_ptr<const void> alive = buffer.alive.lock();
    if (alive) (IsPinned(alive.get()) ? counted.pinned : counted.spillable) += buffer.bytes;
  }
  return counted;
}

void Ledger::AddBuffer(std::weak_ptr<const void> buffer, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (buffers_.size() == buffers_.capacity()) {
    ForgetFreedBuffers();
    buffers_.reserve(2 * buffers_.size());
  }
  buffers_.push_back({std::move(buffer), bytes});
}

void Ledger::ForgetFreedBuffers() const {
  const auto is_freed = [](const Buffer& buffer) { return buffer.alive.expired(); };
  buffers_.erase(std::remove_if(buffers_.begin(), buffers_.end(), is_freed), buffers_.end());
}

Ledger* Ledger::OfThisThread() { return current; }

Ledger::Scope::Scope(Ledger& ledger) : outer_(std::exchange(current, &ledger)), heap_(ledger.heap_) {}

Ledger::Scope::~Scope() { current = outer_; }

}  // namespace duckseal

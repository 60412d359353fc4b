#pragma once

// What some work has allocated and not freed, in the heap and in DuckDB's buffers. This header includes none of
// DuckDB's.

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "allocators/heap_meters.hpp"

namespace duckseal {

class MemoryMeter {
 public:
  MemoryMeter();
  ~MemoryMeter();
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;

  /// What `memory_limit` does not count.
  uint64_t HeapBytes() const;

  /// What it does count, and the buffers that have been spilled to keep it.
  struct Counted {
    /// It has to stay in memory, as an index does, or the text that an UPDATE wrote.
    uint64_t pinned = 0;
    uint64_t spillable = 0;
  };
  Counted CountedBytes() const;
  uint64_t UnspillableBytes() const { return HeapBytes() + CountedBytes().pinned; }

  /// While it lives, all that this thread allocates goes into the meter.
  class Scope {
   public:
    explicit Scope(MemoryMeter& meter);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    MemoryMeter* const outer_;
    const heap_meters::Scope heap_;
  };

  // These are for DuckDB's buffer manager.

  /// That of the innermost scope, or null.
  static MemoryMeter* OfThisThread();
  /// It is charged for as long as it lives.
  void AddBuffer(std::weak_ptr<const void> buffer, uint64_t bytes);
  /// The number for heap that `memory_limit` counts.
  uint64_t CountedHeap() const { return counted_heap_; }

 private:
  struct Buffer {
    std::weak_ptr<const void> alive;
    uint64_t bytes;
  };

  void ForgetFreedBuffers() const;

  uint64_t heap_ = heap_meters::kNobody;
  uint64_t counted_heap_ = heap_meters::kNobody;
  mutable std::mutex mutex_;
  mutable std::vector<Buffer> buffers_;
};

/// Has a database enter each new buffer in the meter of the thread that asks for it. No query may be running.
void ChargeBuffers(void* factory);
/// Has the queries of such a `duckdb::DatabaseInstance` plan with no more memory than this.
void LimitOperators(void* database, uint64_t memory);
/// For a buffer that was given to `AddBuffer`, and is alive.
bool IsPinned(const void* buffer);
/// Has DuckDB's threads charge the connection's tasks to `meter` from now on, for as long as that lives.
void ChargeTasks(void* factory, const std::shared_ptr<MemoryMeter>& meter);

}  // namespace duckseal

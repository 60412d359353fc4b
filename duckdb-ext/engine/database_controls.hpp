#pragma once

// What it takes to move threads and memory from one running database to another. This header includes none of DuckDB's.

#include <cstdint>

namespace duckseal {

/// Any thread may use it, for as long as the database lives.
class DatabaseControls {
 public:
  /// `instance` is a `duckdb_v2_instance_handle`, of a database that has had `ChargeBuffers`.
  explicit DatabaseControls(void* instance) : instance_(instance) {}

  /// All that `memory_limit` counts.
  uint64_t UsedMemory() const;
  /// What its queries have or were promised. That leaves out the caches, which can be read again.
  uint64_t WorkingMemory() const;
  /// Joins, sorts and groupings spill to stay within `planned`, and an allocation fails beyond `most`.
  void LimitMemory(uint64_t planned, uint64_t most);
  /// Drops caches, and then spills. Returns whether it now uses no more than `size`.
  bool ShrinkTo(uint64_t size) noexcept;

  /// One thread's stay in the database.
  class Stay {
   public:
    explicit Stay(const DatabaseControls& database);
    ~Stay();
    Stay(const Stay&) = delete;
    Stay& operator=(const Stay&) = delete;

    /// Runs the database's tasks, and waits for more, until the stay is ended.
    void Work();
    /// For another thread. It wakes one of those that wait in the database, which need not be this one.
    void End();

   private:
    void* instance_;
    void* state_;
  };

 private:
  void* instance_;
};

}  // namespace duckseal

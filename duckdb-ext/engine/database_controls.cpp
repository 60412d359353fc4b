// Compiled without access control: DuckDB exports no function that reaches its buffer pool.

#include "engine/database_controls.hpp"

#include "core/base/amounts.hpp"
#include "duckdb/main/capi/capi_internal.hpp"
#include "duckdb/main/capi/extension_api.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/storage/buffer/buffer_pool.hpp"
#include "duckdb/storage/temporary_memory_manager.hpp"
#include "engine/memory_meter.hpp"

// DuckDB's binary does not export these. The only reservation that ends here is the empty one of `ShrinkTo`.
duckdb::BufferPoolReservation::~BufferPoolReservation() = default;
void duckdb::BufferPoolReservation::Resize(idx_t /*new_size*/) {}

namespace duckseal {
namespace {

using duckdb::BufferPool;
using duckdb::MemoryTag;

duckdb::DuckDB& DatabaseOf(void* instance) {
  return static_cast<duckdb::capiv2::CV2Instance*>(instance)->GetDatabase();
}

BufferPool& PoolOf(void* instance) { return *DatabaseOf(instance).instance->config.buffer_pool; }

/// Only the first version of the C API lends a database a thread. It is the same for every database.
const duckdb_ext_api_v1& FirstApi(void* instance) {
  static const duckdb_ext_api_v1 kFunctions = DatabaseOf(instance).instance->create_api_v1();
  return kFunctions;
}

}  // namespace

uint64_t DatabaseControls::UsedMemory() const {
  return PoolOf(instance_).memory_usage.GetUsedMemory(BufferPool::MemoryUsageCaches::NO_FLUSH);
}

uint64_t DatabaseControls::WorkingMemory() const {
  BufferPool& pool = PoolOf(instance_);
  uint64_t working = UsedMemory();
  for (const MemoryTag cache : {MemoryTag::BASE_TABLE, MemoryTag::EXTERNAL_FILE_CACHE, MemoryTag::OBJECT_CACHE}) {
    working = Beyond(working, pool.memory_usage.GetUsedMemory(cache, BufferPool::MemoryUsageCaches::NO_FLUSH));
  }
  const std::lock_guard lock(pool.temporary_memory_manager->lock);
  return std::max(working, pool.temporary_memory_manager->reservation);
}

void DatabaseControls::LimitMemory(uint64_t planned, uint64_t most) {
  LimitOperators(DatabaseOf(instance_).instance.get(), planned);
  PoolOf(instance_).maximum_memory = most;
}

bool DatabaseControls::ShrinkTo(uint64_t size) noexcept try {
  return PoolOf(instance_).EvictBlocks(duckdb::QueryContext(), MemoryTag::EXTENSION, 0, size).success;
} catch (...) {  // It has reached its spill limit, or the disk is full.
  return false;
}

DatabaseControls::Stay::Stay(const DatabaseControls& database) : instance_(database.instance_) {
  duckdb::DatabaseWrapper wrapper{static_cast<duckdb::capiv2::CV2Instance*>(instance_)->database};
  state_ = FirstApi(instance_).duckdb_create_task_state(reinterpret_cast<duckdb_database>(&wrapper));
}

DatabaseControls::Stay::~Stay() { FirstApi(instance_).duckdb_destroy_task_state(state_); }

void DatabaseControls::Stay::Work() { FirstApi(instance_).duckdb_execute_tasks_state(state_); }

void DatabaseControls::Stay::End() { FirstApi(instance_).duckdb_finish_execution(state_); }

}  // namespace duckseal

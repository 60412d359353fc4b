// A buffer manager in front of DuckDB's, which enters each new buffer in a meter. Temporary tables, undo logs, sorts
// and kept results are all made of such buffers, whether they are in memory or spilled.
//
// Compiled without access control: DuckDB exports no function that reaches a database's buffer manager.

#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/parallel/async_result.hpp"
#include "duckdb/storage/buffer/block_handle.hpp"
#include "duckdb/storage/buffer_manager.hpp"
#include "engine/memory_meter.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-no-recursion)
namespace duckdb {
namespace {

using duckseal::MemoryMeter;
using SharedBlock = shared_ptr<BlockHandle>;

void Charge(const SharedBlock& block) {
  MemoryMeter* const meter = MemoryMeter::OfThisThread();
  const BlockMemory& memory = block->GetMemory();
  const bool is_cache = memory.GetMemoryTag() == MemoryTag::EXTERNAL_FILE_CACHE;
  if (meter != nullptr && !is_cache) meter->AddBuffer(block->memory_p.internal, memory.GetMemoryUsage());
}

/// The heap beneath a buffer passes from one buffer to the next, so it is nobody's.
template <class Work>
auto Uncharged(const Work& work) {
  const duckseal::heap_meters::Scope scope(duckseal::heap_meters::kNobody);
  return work();
}

template <class Make>
SharedBlock NewBlock(const Make& make) {
  return Uncharged([&] {
    SharedBlock block = make();
    Charge(block);
    return block;
  });
}

class ChargingBuffers final : public BufferManager {
 public:
  explicit ChargingBuffers(shared_ptr<BufferManager> manager) : inner(std::move(manager)) {}

  SharedBlock AllocateTemporaryMemory(MemoryTag tag, idx_t size, bool can_destroy) override {
    return NewBlock([&] { return inner->AllocateTemporaryMemory(tag, size, can_destroy); });
  }
  SharedBlock AllocateMemory(MemoryTag tag, BlockManager* blocks, bool can_destroy) override {
    return NewBlock([&] { return inner->AllocateMemory(tag, blocks, can_destroy); });
  }
  // DuckDB's own are these two steps as well.
  BufferHandle Allocate(MemoryTag tag, idx_t size, bool can_destroy) override {
    SharedBlock block = AllocateTemporaryMemory(tag, size, can_destroy);
    return Pin(block);
  }
  BufferHandle Allocate(MemoryTag tag, BlockManager* blocks, bool can_destroy) override {
    SharedBlock block = AllocateMemory(tag, blocks, can_destroy);
    return Pin(block);
  }
  BufferHandle Pin(SharedBlock& block) override {
    return Uncharged([&] { return inner->Pin(block); });
  }
  BufferHandle Pin(const QueryContext& context, SharedBlock& block) override {
    return Uncharged([&] { return inner->Pin(context, block); });
  }
  void Prefetch(QueryContext context, vector<SharedBlock>& blocks) override {
    Uncharged([&] { inner->Prefetch(context, blocks); });
  }
  void Unpin(SharedBlock& block) override {
    Uncharged([&] { inner->Unpin(block); });
  }

  idx_t GetUsedMemory() const override { return inner->GetUsedMemory(); }
  idx_t GetMaxMemory() const override { return std::min(inner->GetMaxMemory(), for_operators.load()); }
  idx_t GetUsedSwap() const override { return inner->GetUsedSwap(); }
  optional_idx GetMaxSwap() const override { return inner->GetMaxSwap(); }
  idx_t GetBlockAllocSize() const override { return inner->GetBlockAllocSize(); }
  idx_t GetBlockSize() const override { return inner->GetBlockSize(); }
  idx_t GetOperatorMemoryLimit() const override { return GetMaxMemory(); }
  vector<MemoryInformation> GetMemoryUsageInfo() const override { return inner->GetMemoryUsageInfo(); }
  BlockManager& GetTemporaryBlockManager() override { return inner->GetTemporaryBlockManager(); }
  const DatabaseInstance& GetDatabase() const override { return inner->GetDatabase(); }
  DatabaseInstance& GetDatabase() override { return inner->GetDatabase(); }
  void PurgeQueue(const BlockHandle& block) override { inner->PurgeQueue(block); }

  const shared_ptr<BufferManager> inner;
  std::atomic<idx_t> for_operators{std::numeric_limits<idx_t>::max()};
};

BufferManager& Inner(const BufferManager* self) { return *static_cast<const ChargingBuffers*>(self)->inner; }

// The buffer allocator takes from the heap, and has `memory_limit` count that. Its functions are the same in every
// database.
std::atomic<allocate_function_ptr_t> counted_allocate{nullptr};
std::atomic<reallocate_function_ptr_t> counted_reallocate{nullptr};

uint64_t CountedHeap() {
  const MemoryMeter* const meter = MemoryMeter::OfThisThread();
  return meter != nullptr ? meter->CountedHeap() : duckseal::heap_meters::kNobody;
}

data_ptr_t AllocateCounted(PrivateAllocatorData* data, idx_t size) {
  const duckseal::heap_meters::Scope scope(CountedHeap());
  return counted_allocate.load()(data, size);
}

data_ptr_t ReallocateCounted(PrivateAllocatorData* data, data_ptr_t pointer, idx_t old_size, idx_t size) {
  const duckseal::heap_meters::Scope scope(CountedHeap());
  return counted_reallocate.load()(data, pointer, old_size, size);
}

}  // namespace

// DuckDB's binary does not export the base class's own functions, so they have to be defined here. Only
// ChargingBuffers gets these, and the linker notices if DuckDB adds one.

BufferHandle BufferManager::Allocate(QueryContext context, MemoryTag tag, idx_t size, bool can_destroy) {
  SharedBlock block = AllocateTemporaryMemory(tag, size, can_destroy);
  return Pin(context, block);
}
BufferHandle BufferManager::Allocate(QueryContext context, MemoryTag tag, BlockManager* blocks, bool can_destroy) {
  SharedBlock block = AllocateMemory(tag, blocks, can_destroy);
  return Pin(context, block);
}
SharedBlock BufferManager::RegisterTransientMemory(const idx_t size, BlockManager& blocks) {
  return NewBlock([&] { return Inner(this).RegisterTransientMemory(size, blocks); });
}
SharedBlock BufferManager::RegisterSmallMemory(const idx_t size) {
  return NewBlock([&] { return Inner(this).RegisterSmallMemory(size); });
}
SharedBlock BufferManager::RegisterSmallMemory(MemoryTag tag, const idx_t size) {
  return NewBlock([&] { return Inner(this).RegisterSmallMemory(tag, size); });
}
vector<unique_ptr<AsyncTask>> BufferManager::CreatePrefetchTasks(QueryContext context, vector<SharedBlock>& blocks) {
  return Inner(this).CreatePrefetchTasks(context, blocks);
}
Allocator& BufferManager::GetBufferAllocator() { return Inner(this).GetBufferAllocator(); }
void BufferManager::ReserveMemory(idx_t size) { Inner(this).ReserveMemory(size); }
void BufferManager::FreeReservedMemory(idx_t size) { Inner(this).FreeReservedMemory(size); }
void BufferManager::SetMemoryLimit(idx_t limit) { Inner(this).SetMemoryLimit(limit); }
void BufferManager::SetSwapLimit(optional_idx limit) { Inner(this).SetSwapLimit(limit); }
vector<TemporaryFileInformation> BufferManager::GetTemporaryFiles() { return Inner(this).GetTemporaryFiles(); }
const string& BufferManager::GetTemporaryDirectory() const { return Inner(this).GetTemporaryDirectory(); }
void BufferManager::SetTemporaryDirectory(const string& folder) { Inner(this).SetTemporaryDirectory(folder); }
bool BufferManager::HasTemporaryDirectory() const { return Inner(this).HasTemporaryDirectory(); }
bool BufferManager::HasFilesInTemporaryDirectory() const { return Inner(this).HasFilesInTemporaryDirectory(); }
unique_ptr<FileBuffer> BufferManager::ConstructManagedBuffer(idx_t size, idx_t header_size,
                                                             unique_ptr<FileBuffer>&& source, FileBufferType type) {
  return Uncharged([&] { return Inner(this).ConstructManagedBuffer(size, header_size, std::move(source), type); });
}
BufferPool& BufferManager::GetBufferPool() const { return Inner(this).GetBufferPool(); }
TemporaryMemoryManager& BufferManager::GetTemporaryMemoryManager() { return Inner(this).GetTemporaryMemoryManager(); }
void BufferManager::AddToEvictionQueue(SharedBlock& block) { Inner(this).AddToEvictionQueue(block); }
void BufferManager::WriteTemporaryBuffer(QueryContext context, MemoryTag tag, block_id_t id, FileBuffer& buffer) {
  Inner(this).WriteTemporaryBuffer(context, tag, id, buffer);
}
unique_ptr<FileBuffer> BufferManager::ReadTemporaryBuffer(QueryContext context, MemoryTag tag, BlockHandle& block,
                                                          unique_ptr<FileBuffer> buffer) {
  return Inner(this).ReadTemporaryBuffer(context, tag, block, std::move(buffer));
}
void BufferManager::DeleteTemporaryFile(BlockMemory& memory) { Inner(this).DeleteTemporaryFile(memory); }

}  // namespace duckdb
// NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-no-recursion)

void duckseal::ChargeBuffers(void* factory) {
  duckdb::DatabaseInstance& database = static_cast<duckdb::capiv2::CV2Factory*>(factory)->GetDatabase();
  duckdb::Allocator& counted = database.buffer_manager->GetBufferAllocator();
  duckdb::counted_allocate = std::exchange(counted.allocate_function, duckdb::AllocateCounted);
  duckdb::counted_reallocate = std::exchange(counted.reallocate_function, duckdb::ReallocateCounted);
  database.buffer_manager = duckdb::make_shared_ptr<duckdb::ChargingBuffers>(database.buffer_manager);
}

void duckseal::LimitOperators(void* database, uint64_t memory) {
  duckdb::BufferManager& buffers = *static_cast<duckdb::DatabaseInstance*>(database)->buffer_manager;
  static_cast<duckdb::ChargingBuffers&>(buffers).for_operators = memory;
}

bool duckseal::IsPinned(const void* buffer) {
  const auto& memory = *static_cast<const duckdb::BlockMemory*>(buffer);
  if (memory.GetBufferType() == duckdb::FileBufferType::TINY_BUFFER) return true;  // DuckDB spills none of these.
  // A scan pins a table's blocks only in passing, and that should not move them from one limit to the other.
  return memory.GetReaders() > 0 && memory.GetMemoryTag() != duckdb::MemoryTag::IN_MEMORY_TABLE;
}

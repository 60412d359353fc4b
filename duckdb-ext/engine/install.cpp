#include "allocators/routed_heap.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "engine/catalog_file_list.hpp"
#include "engine/dataset_listing.hpp"
#include "engine/encrypted_file_system.hpp"
#include "engine/gateway_files.hpp"
#include "engine/mixed_scans.hpp"
#include "engine/openssl_provider.hpp"
#include "engine/scratch_folders.hpp"

namespace duckseal {

using duckdb::Allocator;
using duckdb::data_ptr_t;
using duckdb::idx_t;
using duckdb::PrivateAllocatorData;

// An Allocator cannot be replaced, since references to it are everywhere, and its functions are private. An explicit
// instantiation is the one place where C++ lets a private member be named.
auto FunctionsOf(Allocator& allocator)
    -> std::tuple<duckdb::allocate_function_ptr_t&, duckdb::free_function_ptr_t&, duckdb::reallocate_function_ptr_t&>;

template <auto Allocate, auto Free, auto Reallocate>
struct ExposeAllocator {
  friend auto FunctionsOf(Allocator& allocator)
      -> std::tuple<duckdb::allocate_function_ptr_t&, duckdb::free_function_ptr_t&,
                    duckdb::reallocate_function_ptr_t&> {
    return {allocator.*Allocate, allocator.*Free, allocator.*Reallocate};
  }
};
template struct ExposeAllocator<&Allocator::allocate_function, &Allocator::free_function,
                                &Allocator::reallocate_function>;

namespace {

duckdb::DBConfig& ConfigOf(void* factory) {
  return static_cast<duckdb::capiv2::CV2Factory*>(factory)->GetDatabase().config;
}

duckdb::ClientContext& ContextOf(void* factory) {
  return *static_cast<duckdb::capiv2::CV2Factory*>(factory)->TryGetClientContext();
}

duckdb::free_function_ptr_t bundled_free = nullptr;

data_ptr_t Allocate(PrivateAllocatorData* /*data*/, idx_t size) {
  return static_cast<data_ptr_t>(routed_heap::Allocate(size));
}

void Free(PrivateAllocatorData* data, data_ptr_t pointer, idx_t size) {
  if (!routed_heap::TryFree(pointer)) bundled_free(data, pointer, size);
}

data_ptr_t Reallocate(PrivateAllocatorData* data, data_ptr_t pointer, idx_t old_size, idx_t size) {
  auto* const moved = Allocate(data, size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, pointer, std::min(old_size, size));
  Free(data, pointer, old_size);
  return moved;
}

void Route(Allocator& allocator) {
  auto [allocate, free, reallocate] = FunctionsOf(allocator);
  if (allocate == Allocate) return;
  if (bundled_free != nullptr && free != bundled_free) throw Error("this DuckDB database has an allocator of its own");
  bundled_free = free;
  // In this order, a thread that is already running never hands new memory to an old function.
  __atomic_store_n(&free, &Free, __ATOMIC_SEQ_CST);
  __atomic_store_n(&reallocate, &Reallocate, __ATOMIC_SEQ_CST);
  __atomic_store_n(&allocate, &Allocate, __ATOMIC_SEQ_CST);
}

}  // namespace

void InstallHooks(void* factory, const std::shared_ptr<DatabaseState>& state) {
  duckdb::DBConfig& config = ConfigOf(factory);
  config.encryption_util = MakeOpenSslProvider({state, &state->counters});
  config.file_system->RegisterSubSystem(duckdb::make_uniq<DatasetListing>(state));
  config.file_system->RegisterSubSystem(duckdb::make_uniq<ScratchFolders>());
  config.file_system->RegisterSubSystem(duckdb::make_uniq<GatewayFiles>());
  EncryptedFileSystem::Wrap(config.file_system, state);
  InstallCatalogFileLists(factory);
  InstallMixedScanCheck(factory);
}

ConnectionWatch WatchConnection(void* factory) {
  duckdb::ClientContext& context = ContextOf(factory);
  const duckdb::weak_ptr<duckdb::ClientContext> watched = context.shared_from_this();
  return {&context, [watched] { return !watched.expired(); }};
}

bool TakeInterrupt(void* factory) {
  auto expected = duckdb::ClientInterruptState::INTERRUPTED;
  return ContextOf(factory).interrupt_state.compare_exchange_strong(expected,
                                                                    duckdb::ClientInterruptState::NOT_INTERRUPTED);
}

bool IsInterrupted(void* factory) {
  return ContextOf(factory).interrupt_state == duckdb::ClientInterruptState::INTERRUPTED;
}

uint64_t MemoryLimitOf(void* factory) { return ConfigOf(factory).options.maximum_memory; }

bool IsMemoryRouted() { return bundled_free != nullptr; }

void RouteMemoryToMalloc(void* factory) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  duckdb::DBConfig& config = ConfigOf(factory);
  Route(*config.default_allocator);
  Route(*config.allocator);
}

}  // namespace duckseal

#include "core/base/buffer.hpp"

#include <array>
#include <mutex>

#include "allocators/heap_meters.hpp"

namespace duckseal {
namespace {

constexpr size_t kSmallestPooled = size_t{64} << 10U;
constexpr size_t kPooledSize = size_t{4} << 20U;

struct Pool {
  std::mutex mutex;
  std::array<Buffer::Block, 64> blocks;
  size_t count = 0;
};

Pool& ThePool() {
  static auto* const pool = new Pool;  // Never destroyed: DuckDB's threads may outlive static objects.
  return *pool;
}

}  // namespace

Buffer::Buffer(size_t size) {
  const heap_meters::Scope for_the_pool(heap_meters::kNobody);
  if (size >= kSmallestPooled && size <= kPooledSize) {
    size = kPooledSize;
    Pool& pool = ThePool();
    const std::lock_guard lock(pool.mutex);
    if (pool.count > 0) block_ = std::move(pool.blocks[--pool.count]);
  }
  if (!block_.bytes && size > 0) block_ = {std::unique_ptr<char[]>(new char[size]), size};
}

Buffer::~Buffer() {
  if (Capacity() != kPooledSize) return;
  Pool& pool = ThePool();
  const std::lock_guard lock(pool.mutex);
  if (pool.count < pool.blocks.size()) pool.blocks[pool.count++] = std::move(block_);
}

}  // namespace duckseal

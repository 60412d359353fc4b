#include "allocators/address_space.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <utility>

#include "allocators/next_allocator.hpp"

namespace duckseal::allocation_guard {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20U;
/// The next program's stack fits, with Gramine's records beside it.
constexpr size_t kSpare = 12 * kMebibyte;
/// Without EDMM Gramine zeroes even a trial mapping, so one trial clears this much growth.
constexpr size_t kGrowthPerTrial = 16 * kMebibyte;
/// The ballast is freed when less than this is left. Together they are less than the 16 MiB by which glibc.toml has the
/// heap grow, so the heap cannot take them.
constexpr size_t kNearlyNothing = 2 * kMebibyte;

std::atomic<bool> is_watching{false};
std::mutex growth_mutex;
/// What may still be mapped without a trial.
uint64_t cleared = 0;
void* ballast = nullptr;
std::atomic<bool> is_ballast_freed{false};

void* MapUnused(size_t size) {
  void* start = Next().mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

bool CouldMap(size_t size) {
  void* trial = MapUnused(size);
  if (trial != nullptr) munmap(trial, size);
  return trial != nullptr;
}

/// The caller holds `growth_mutex`.
bool MayGrowBy(size_t size) {
  if (size <= cleared) {
    cleared -= size;
    return true;
  }
  if (size > SIZE_MAX / 2 || !CouldMap(size + kSpare)) return false;
  cleared = size < kGrowthPerTrial && CouldMap(size + kSpare + kGrowthPerTrial) ? kGrowthPerTrial : 0;
  return true;
}

}  // namespace

bool WatchAddressSpace(uint64_t planned_heap) {
  cleared = planned_heap;
  if (Next().is_glibc) ballast = MapUnused(kSpare);
  is_watching = true;
  return !Next().is_glibc || ballast != nullptr;
}

void FreeBallastIfNeeded() {
  if (ballast == nullptr || CouldMap(kNearlyNothing)) return;
  is_ballast_freed = true;
  munmap(std::exchange(ballast, nullptr), kSpare);
}

bool IsBallastFreed() { return is_ballast_freed.load(std::memory_order_relaxed); }

/// An arena that cannot grow maps a block by itself, however small. Such a block starts two words into a page, and the
/// word before it has glibc's IS_MMAPPED bit.
bool TookSpareAddressSpace(const void* block) {
  constexpr size_t kPageSize = 4096;
  constexpr size_t kIsMapped = 2;
  if (reinterpret_cast<uintptr_t>(block) % kPageSize != 2 * sizeof(size_t)) return false;
  return (static_cast<const size_t*>(block)[-1] & kIsMapped) != 0 && !CouldMap(kSpare);
}

}  // namespace duckseal::allocation_guard

extern "C" __attribute__((visibility("default"))) void* mmap(void* address, size_t size, int protection, int flags,
                                                             int descriptor, off_t offset) noexcept {
  namespace guard = duckseal::allocation_guard;
  const auto map = [&] { return guard::Next().mmap(address, size, protection, flags, descriptor, offset); };
  if (!guard::is_watching || (flags & MAP_FIXED) != 0) return map();
  const std::lock_guard lock(guard::growth_mutex);
  if (guard::MayGrowBy(size)) return map();
  errno = ENOMEM;
  return MAP_FAILED;
}

#include "allocators/routed_heap.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "allocators/heap_meters.hpp"

namespace duckseal::routed_heap {
namespace {

// Which 4 KiB pages have held the start of one of our allocations. Two allocators never share a page, and the bundled
// one serves nothing new after the switch, so a block of its own that is still live never lies in a marked page.
constexpr unsigned kPageBits = 12;
constexpr unsigned kGibBits = 30;
constexpr unsigned kAddressBits = 47;
using Gib = std::array<std::atomic<uint64_t>, (size_t{1} << (kGibBits - kPageBits)) / 64>;
std::array<std::atomic<Gib*>, size_t{1} << (kAddressBits - kGibBits)> marks;

std::atomic<uint64_t> bytes_served{0};

struct Mark {
  std::atomic<Gib*>& gib;
  size_t word;
  uint64_t bit;
};

Mark MarkOf(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const size_t page = (address & ((uintptr_t{1} << kGibBits) - 1)) >> kPageBits;
  return {marks[(address >> kGibBits) % marks.size()], page / 64, uint64_t{1} << (page % 64)};
}

Dl_info LibraryOf(const char* symbol) {
  Dl_info info{};
  if (void* address = dlsym(RTLD_DEFAULT, symbol)) dladdr(address, &info);
  return info;
}

template <class Function>
Function* Find(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, symbol));
}

}  // namespace

void* Allocate(size_t size) {
  void* pointer = heap_meters::Allocate(size);
  if (pointer == nullptr) return nullptr;
  const Mark mark = MarkOf(pointer);
  Gib* gib = mark.gib.load(std::memory_order_acquire);
  if (gib == nullptr) {
    auto* fresh = new (std::nothrow) Gib{};
    if (fresh == nullptr) {
      std::free(pointer);
      return nullptr;
    }
    if (mark.gib.compare_exchange_strong(gib, fresh)) {
      gib = fresh;
    } else {
      delete fresh;
    }
  }
  std::atomic<uint64_t>& word = (*gib)[mark.word];
  if ((word.load(std::memory_order_relaxed) & mark.bit) == 0) word.fetch_or(mark.bit);
  bytes_served.fetch_add(size, std::memory_order_relaxed);
  return pointer;
}

bool TryFree(void* pointer) {
  const Mark mark = MarkOf(pointer);
  const Gib* gib = mark.gib.load(std::memory_order_acquire);
  if (gib == nullptr || ((*gib)[mark.word].load(std::memory_order_relaxed) & mark.bit) == 0) return false;
  std::free(pointer);
  return true;
}

void SetUpThread() {
  // Volatile, or the compiler would drop an allocation that is never used.
  void* volatile block = std::malloc(1);
  std::free(block);
}

void GiveUpThreadsPages() {
  static auto* const end_thread = Find<void()>("mi_thread_done");
  if (end_thread == nullptr) return;
  end_thread();
  SetUpThread();  // At once, with the memory that this has freed.
}

uint64_t BytesServed() { return bytes_served; }

std::string MallocName() {
  // Every allocator has this one too, and a server's guard does not stand in front of it.
  const Dl_info library = LibraryOf("valloc");
  const auto also_has = [&](const char* symbol) { return LibraryOf(symbol).dli_fbase == library.dli_fbase; };
  if (also_has("mi_version")) return "mimalloc";
  if (also_has("mallctl")) return "jemalloc";
  if (also_has("gnu_get_libc_version")) return "glibc";
  return library.dli_fname != nullptr ? library.dli_fname : "unknown";
}

uint64_t BytesHeld() {
  const std::string name = MallocName();
  size_t held = 0;
  if (name == "mimalloc") {
    using ProcessInfo = void(size_t*, size_t*, size_t*, size_t*, size_t*, size_t*, size_t*, size_t*);
    Find<ProcessInfo>("mi_process_info")(nullptr, nullptr, nullptr, nullptr, nullptr, &held, nullptr, nullptr);
  } else if (name == "jemalloc") {
    auto* const control = Find<int(const char*, void*, size_t*, void*, size_t)>("mallctl");
    uint64_t epoch = 1;
    size_t size = sizeof held;
    control("epoch", nullptr, nullptr, &epoch, sizeof epoch);
    control("stats.allocated", &held, &size, nullptr, 0);
  } else {
    const struct mallinfo2 info = mallinfo2();
    held = info.uordblks + info.hblkhd;
  }
  return held;
}

}  // namespace duckseal::routed_heap

// Shows the floor of a host and runtime: what memory, joins, system calls and locks cost without DuckDB.
//
// It stands in for DuckDB's shell, so the benchmark driver times it from outside like any query. Each input line is
// `<probe> <MiB> <operations>`, answered with a checksum; `.print TEXT` echoes. The first run of a probe makes its
// data.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <sstream>
#include <thread>
#include <vector>

namespace {

using Words = std::vector<uint32_t>;

/// A single random cycle through 0..n-1: both a pointer chase and a column of unique keys.
const Words& Cycle(size_t mebibytes) {
  static Words words;
  const size_t count = (mebibytes << 20U) / sizeof(uint32_t);
  if (words.size() == count) return words;
  words.resize(count);
  std::iota(words.begin(), words.end(), 0);
  std::mt19937_64 random(count);  // NOLINT(cert-msc51-cpp): every runtime must get the same data
  for (size_t i = count - 1; i > 0; i--) std::swap(words[i], words[random() % i]);
  return words;
}

uint64_t Sequential(const Words& words, uint64_t operations) {
  uint64_t sum = 0;
  for (uint64_t done = 0; done < operations; done += words.size())
    sum = std::accumulate(words.begin(), words.end(), sum * 3);
  return sum;
}

uint64_t Random(const Words& words, uint64_t operations) {
  uint32_t at = 0;
  for (uint64_t done = 0; done < operations; done++) at = words[at];
  return at;
}

constexpr uint32_t kPartitions = 256;
using Histogram = std::array<uint32_t, kPartitions>;

/// With store bypass disabled, each load waits for the address of the store before it. Computing `Unroll` addresses
/// ahead of their stores gives the speed back.
template <size_t Unroll>
Histogram Count(const Words& words) {
  Histogram histogram{};
  for (size_t i = 0; i + Unroll <= words.size(); i += Unroll) {
    std::array<uint32_t, Unroll> buckets{};
#pragma GCC unroll 8
    for (size_t k = 0; k < Unroll; k++) buckets[k] = words[i + k] % kPartitions;
    asm volatile("" ::: "memory");
#pragma GCC unroll 8
    for (const uint32_t bucket : buckets) histogram[bucket]++;
  }
  return histogram;
}

template <size_t Unroll>
uint64_t Histograms(const Words& words, uint64_t operations) {
  uint64_t sum = 0;
  for (uint64_t done = 0; done < operations; done += words.size()) sum += Count<Unroll>(words)[done % kPartitions];
  return sum;
}

/// Builds on the first fifth of the keys and probes with all of them.
uint64_t Join(const uint32_t* build, size_t build_size, const uint32_t* probe, size_t probe_size, Words& table) {
  unsigned bits = 4;
  while (size_t{1} << bits < 2 * build_size) bits++;
  table.assign(size_t{1} << bits, UINT32_MAX);
  const auto slot_of = [&](uint32_t key) {
    size_t slot = key * 0x9e3779b1U >> (32 - bits);
    while (table[slot] != UINT32_MAX && table[slot] != key) slot = (slot + 1) & (table.size() - 1);
    return slot;
  };
  for (size_t i = 0; i < build_size; i++) table[slot_of(build[i])] = build[i];
  uint64_t matches = 0;
  for (size_t i = 0; i < probe_size; i++) matches += table[slot_of(probe[i])] == probe[i] ? 1 : 0;
  return matches;
}

uint64_t NoPartitioningJoin(const Words& words, uint64_t /*operations*/) {
  static Words table;
  return Join(words.data(), words.size() / 5, words.data(), words.size(), table);
}

using Bounds = std::array<size_t, kPartitions + 1>;

Bounds Partition(const uint32_t* keys, size_t size, Words& out) {
  Bounds bounds{};
  for (size_t i = 0; i < size; i++) bounds[keys[i] % kPartitions + 1]++;
  std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  out.resize(size);
  Bounds next = bounds;
  for (size_t i = 0; i < size; i++) out[next[keys[i] % kPartitions]++] = keys[i];
  return bounds;
}

uint64_t RadixJoin(const Words& words, uint64_t /*operations*/) {
  static Words build;
  static Words probe;
  static Words table;
  const Bounds b = Partition(words.data(), words.size() / 5, build);
  const Bounds p = Partition(words.data(), words.size(), probe);
  uint64_t matches = 0;
  for (size_t i = 0; i < kPartitions; i++) {
    matches += Join(build.data() + b[i], b[i + 1] - b[i], probe.data() + p[i], p[i + 1] - p[i], table);
  }
  return matches;
}

/// One that reaches the host, as a read of data does.
uint64_t SystemCall(const Words& /*words*/, uint64_t operations) {
  const int file = open("duckseal-probe", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  char byte = 0;
  uint64_t bytes = write(file, &byte, 1) == 1 ? 0 : 1;
  for (uint64_t done = 0; done < operations; done++) bytes += pread(file, &byte, 1, 0);
  close(file);
  unlink("duckseal-probe");
  return bytes;
}

/// Maps, touches and unmaps one of DuckDB's 256 KiB blocks.
uint64_t Map(const Words& /*words*/, uint64_t operations) {
  constexpr size_t kSize = size_t{256} << 10U;
  uint64_t pages = 0;
  for (uint64_t done = 0; done < operations; done++) {
    void* block = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return 0;
    for (size_t offset = 0; offset < kSize; offset += 4096, pages++) static_cast<volatile char*>(block)[offset] = 1;
    munmap(block, kSize);
  }
  return pages;
}

uint64_t Mutex(const Words& /*words*/, uint64_t operations) {
  std::mutex mutex;
  uint64_t count = 0;
  const auto contend = [&] {
    for (uint64_t done = 0; done < operations / 2; done++) {
      const std::lock_guard lock(mutex);
      count++;
    }
  };
  std::thread other(contend);
  contend();
  other.join();
  return count;
}

}  // namespace

int main() {
  const std::map<std::string, std::function<uint64_t(const Words&, uint64_t)>> probes = {
      {"sequential", Sequential},
      {"random", Random},
      {"histogram", Histograms<1>},
      {"histogram_unrolled", Histograms<8>},
      {"join_no_partitioning", NoPartitioningJoin},
      {"join_radix", RadixJoin},
      {"system_call", SystemCall},
      {"mmap", Map},
      {"mutex", Mutex},
  };
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string name;
    std::string argument;
    uint64_t operations = 0;
    words >> name >> argument >> operations;
    if (name == ".print") {
      std::cout << argument << std::endl;
    } else if (const auto probe = probes.find(name); probe != probes.end()) {
      std::cout << probe->second(Cycle(std::stoul(argument)), operations) << std::endl;
    }
  }
}

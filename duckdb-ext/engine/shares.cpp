#include "engine/shares.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/amounts.hpp"

namespace duckseal {
namespace {

/// A query goes on for a while before it notices that it has to spill.
uint64_t KeptBy(const MemoryClaim& claim) { return std::min(claim.limit, claim.working + claim.least); }

}  // namespace

uint64_t MemoryClaim::NeededWithin(uint64_t most) const { return std::min(most, std::max(used, working) + least); }

uint64_t MostMemoryForOne(uint64_t memory, size_t roles) { return std::max(memory / 4 * 3, memory / roles); }

std::vector<MemoryShare> DivideMemory(uint64_t available, uint64_t most_for_one,
                                      const std::vector<MemoryClaim>& claims) {
  std::vector<size_t> largest_first(claims.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::sort(largest_first.begin(), largest_first.end(),
            [&](size_t one, size_t other) { return KeptBy(claims[one]) > KeptBy(claims[other]); });

  std::vector<MemoryShare> shares(claims.size());
  uint64_t left = available;
  size_t waiting = claims.size();
  for (const size_t each : largest_first) {
    const MemoryClaim& claim = claims[each];
    shares[each].own = std::max(left / waiting--, claim.least);
    shares[each].limit = std::max(shares[each].own, KeptBy(claim));
    left = Beyond(left, shares[each].limit);
  }

  // So a short query does not cost a neighbour its caches.
  uint64_t unused = available;
  for (size_t each = 0; each < claims.size(); each++) {
    unused = Beyond(unused, claims[each].NeededWithin(shares[each].limit));
  }
  for (size_t each = 0; each < claims.size(); each++) {
    const uint64_t limit = std::max(shares[each].limit, claims[each].NeededWithin(shares[each].limit) + unused);
    shares[each] = {std::min(shares[each].own, most_for_one), std::min(limit, most_for_one)};
  }
  return shares;
}

size_t FairThreads(size_t threads, size_t databases) { return (threads + databases - 1) / databases; }

std::vector<size_t> DivideWorkers(size_t threads, const std::vector<size_t>& own_threads) {
  std::vector<size_t> workers;
  workers.reserve(own_threads.size());
  for (const size_t own : own_threads) {
    const size_t fair = FairThreads(threads, own_threads.size());
    // Alone, it keeps them all: some of its own threads may be planning, or waiting for a worker.
    workers.push_back(own_threads.size() == 1 ? threads - 1 : Beyond(fair, own));
  }
  return workers;
}

}  // namespace duckseal

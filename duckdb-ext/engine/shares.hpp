#pragma once

// How threads and memory are divided among the databases that are busy. Nothing here has an effect.

#include <cstddef>
#include <cstdint>
#include <vector>

namespace duckseal {

struct MemoryClaim {
  /// With and without its caches.
  uint64_t used = 0;
  uint64_t working = 0;
  /// What it has been allowed so far.
  uint64_t limit = 0;
  /// What it gets whatever the others have.
  uint64_t least = 0;

  /// What it has now, and room to grow until the next division.
  uint64_t NeededWithin(uint64_t most) const;
};

struct MemoryShare {
  /// What it can count on.
  uint64_t own = 0;
  /// That, and what the others leave unused for now.
  uint64_t limit = 0;
};

/// A database fills its limit with cached blocks. Evicting them leaves only small holes in the heap, so its hash tables
/// need room besides. With all of `memory` the two together come to the whole heap, and the query may fail.
uint64_t MostMemoryForOne(uint64_t memory, size_t roles);

/// All get the same, except that none loses what its running queries work with.
std::vector<MemoryShare> DivideMemory(uint64_t available, uint64_t most_for_one,
                                      const std::vector<MemoryClaim>& claims);

/// Takes how many threads each has brought itself. Returns how many workers each gets, of `threads - 1`.
std::vector<size_t> DivideWorkers(size_t threads, const std::vector<size_t>& own_threads);
/// How many threads each of so many databases may keep busy.
size_t FairThreads(size_t threads, size_t databases);

}  // namespace duckseal

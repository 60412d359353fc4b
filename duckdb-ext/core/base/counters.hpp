#pragma once

#include <atomic>
#include <cstdint>

namespace duckseal {

/// What one DuckDB database has done, for `duckseal_info()`.
struct Counters {
  std::atomic<uint64_t> bytes_decrypted{0};
  std::atomic<uint64_t> file_reads{0};
  std::atomic<uint64_t> bytes_read{0};
  std::atomic<uint64_t> bytes_spilled{0};
  std::atomic<uint64_t> resident_bytes_read{0};
};

}  // namespace duckseal

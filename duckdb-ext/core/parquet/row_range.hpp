#pragma once

#include <cstdint>

namespace duckseal::parquet {

/// Some of a file's rows. A row group is never split: it belongs to the range that has its middle row.
struct RowRange {
  uint64_t first = 0;
  uint64_t end = UINT64_MAX;

  bool IsAll() const { return first == 0 && end == UINT64_MAX; }
  bool HasGroup(uint64_t first_row, uint64_t rows) const {
    const uint64_t middle = first_row + rows / 2;
    return middle >= first && middle < end;
  }
};

}  // namespace duckseal::parquet

#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "core/parquet/plain_view.hpp"

namespace duckseal::parquet {

/// Guesses what one scan of a file reads next: the same columns, in the row groups that follow. It looks further ahead
/// the longer the scan has gone on, so one that ends early, or skips row groups, wastes little. Safe for several
/// threads.
class ReadAhead {
 public:
  explicit ReadAhead(const PlainView& view) : view_(view) {}

  /// The stored ranges that are worth fetching when `read` is asked of the view. Later row groups are named only once.
  std::vector<Span> After(Span read);

 private:
  /// The reads of one run of neighbouring columns.
  struct Streak {
    size_t length = 0;
    /// The chunk that begins the run in the last row group that was named.
    size_t named = 0;
  };

  const PlainView& view_;
  std::mutex mutex_;
  /// By first and last column.
  std::map<std::pair<uint16_t, uint16_t>, Streak> streaks_;
};

}  // namespace duckseal::parquet

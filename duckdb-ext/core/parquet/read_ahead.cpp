#include "core/parquet/read_ahead.hpp"

#include <algorithm>

namespace duckseal::parquet {
namespace {

constexpr size_t kGroupsForEachRead = 4;
constexpr size_t kMostGroups = 32;
constexpr uint64_t kMostBytes = uint64_t{64} << 20U;
constexpr uint64_t kMostIndexBytes = uint64_t{1} << 20U;

/// From the first chunk of one row group to that of the next.
size_t StrideOf(const std::vector<EncryptedChunk>& chunks) {
  const auto is_later = [&](const EncryptedChunk& chunk) { return chunk.place.row_group != chunks[0].place.row_group; };
  return std::find_if(chunks.begin(), chunks.end(), is_later) - chunks.begin();
}

}  // namespace

std::vector<Span> ReadAhead::After(Span read) {
  if (const Span indexes = view_.IndexesFrom(read.start, kMostIndexBytes); !indexes.Empty()) return {indexes};
  const auto run = view_.ChunksFilling(read);
  if (!run) return {};
  const auto [first, last] = *run;
  const std::vector<EncryptedChunk>& chunks = view_.Chunks();
  const size_t stride = StrideOf(chunks);

  const std::lock_guard lock(mutex_);
  Streak& streak = streaks_[{chunks[first].place.column, chunks[last].place.column}];
  streak.length = first <= streak.named ? streak.length + 1 : 1;
  const size_t groups = std::min({streak.length * kGroupsForEachRead, kMostGroups, 1 + kMostBytes / read.Size()});
  std::vector<Span> ranges = {read};  // The view asks for a long one piece by piece.
  for (size_t step = stride; step <= groups * stride && last + step < chunks.size(); step += stride) {
    const EncryptedChunk& begins = chunks[first + step];
    const EncryptedChunk& ends = chunks[last + step];
    if (begins.place.column != chunks[first].place.column || begins.pages.start >= ends.pages.end) break;
    if (first + step > streak.named) ranges.push_back({begins.pages.start, ends.pages.end});
    streak.named = std::max(streak.named, first + step);
  }
  return ranges;
}

}  // namespace duckseal::parquet

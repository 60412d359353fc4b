#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/parquet/chunk_reader.hpp"
#include "core/parquet/footer.hpp"
#include "core/parquet/pruned_schema.hpp"
#include "core/parquet/row_range.hpp"
#include "core/parquet/statistics.hpp"

namespace duckseal::parquet {

/// How a query's view differs from the file. The default changes nothing, as a decrypted copy needs it.
struct ViewChanges {
  std::optional<StatisticsReview> review;
  HiddenColumns hidden;
  RowRange rows;
  Zones zones;
};

/// A standard encrypted file, shown as a plain Parquet file:
///
///     PAR1 | pages, indexes and Bloom filters at their stored offsets | locked columns | zeros | plain footer
///
/// Whatever the footer does not describe reads as zeros. A locked column's chunks point into a distant range, in which
/// any read throws; so reading across its real bytes, on the way to a neighbour, is harmless. A hidden column or field
/// is not in the footer at all, and neither is a row group outside the range.
///
/// The view holds keys and the footer, but no pages. Any number of threads may read it.
class PlainView {
 public:
  PlainView(Footer& footer, bool require_authenticated, const ViewChanges& changes = {});

  uint64_t Size() const { return footer_offset_ + footer_.size(); }
  /// Serves any range from `file`, which holds the stored bytes. Returns the number of bytes decrypted.
  uint64_t Read(ByteSource& file, char* out, uint64_t size, uint64_t offset) const;

  /// Throws if a column is locked.
  void RequireAllColumns() const;
  bool SawPlainLevels() const { return cipher_.saw_plain_levels; }
  uint64_t MemoryUsed() const;
  /// By dotted path, the key id of each leaf that takes another master key than the footer.
  const std::map<std::string, std::string>& ColumnKeys() const { return column_keys_; }

  /// Those that can be read, row group by row group.
  const std::vector<EncryptedChunk>& Chunks() const { return chunks_; }
  /// The first and last of them in the span, if it begins and ends with whole chunks of one row group.
  std::optional<std::pair<size_t, size_t>> ChunksFilling(Span span) const;
  /// The indexes and Bloom filters that follow each other from the one at `offset`, as far as they fit in `most` bytes.
  Span IndexesFrom(uint64_t offset, uint64_t most) const;

 private:
  enum class Content : uint8_t { kStored, kPages, kColumnIndex, kOffsetIndex, kBloomFilter };

  struct Region {
    /// A Bloom filter of unknown length is empty at first, and then reaches to the next region.
    Span span;
    Content content;
    uint32_t chunk;
  };

  void AddRowGroup(thrift::Struct& group, std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves,
                   const ViewChanges& changes);
  void AddChunk(Chunk& chunk, uint64_t rows, const Leaf& leaf, const ViewChanges& changes);
  void Lock(Chunk& chunk, uint64_t rows, const Leaf& leaf, const std::string& reason);
  void SettleRegions();
  /// The first that ends after `offset`.
  std::vector<Region>::const_iterator RegionFrom(uint64_t offset) const;
  uint64_t ReadRegion(ByteSource& file, Window& window, const Region& region, const Request& request) const;
  ChunkReader::Position FindPage(ByteSource& file, uint32_t chunk, uint64_t offset) const;

  FileCipher cipher_;
  uint64_t data_end_;
  uint64_t locked_offset_;
  uint64_t footer_offset_ = 0;
  std::string footer_;
  std::vector<std::string> column_names_;
  std::map<std::string, std::string> column_keys_;
  std::vector<EncryptedChunk> chunks_;
  std::vector<Region> regions_;
  /// The error for each locked column, by ordinal.
  std::map<size_t, std::string> locked_;

  mutable std::mutex mutex_;
  mutable std::map<uint32_t, std::vector<uint64_t>> page_offsets_;
};

}  // namespace duckseal::parquet

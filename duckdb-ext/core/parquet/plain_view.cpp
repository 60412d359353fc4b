#include "core/parquet/plain_view.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

/// DuckDB merges reads across gaps of up to 32 MiB.
constexpr uint64_t kBeyondMergedReads = uint64_t{64} << 20U;
constexpr uint64_t kLockedChunkSize = 64;

/// At least as much as DuckDB reads from the end of a file of this size, in the hope of catching the whole footer.
uint64_t FooterProbe(uint64_t size) { return std::clamp<uint64_t>(size / 256, 16U << 10U, 256U << 10U); }

void KeepRowGroups(Struct& metadata, const std::vector<bool>& is_kept) {
  std::vector<Struct> all = metadata.Children(FileMetaData::kRowGroups, is_kept.size());
  std::vector<Struct> kept;
  uint64_t rows = 0;
  for (size_t i = 0; i < all.size(); i++) {
    if (!is_kept[i]) continue;
    rows += all[i].Size(RowGroup::kNumRows);
    kept.push_back(std::move(all[i]));
  }
  metadata.SetChildren(FileMetaData::kRowGroups, kept).SetI64(FileMetaData::kNumRows, rows);
}

std::optional<PrunedSchema> PrunedFor(const Footer& footer, const ViewChanges& changes) {
  if (changes.hidden.paths.empty()) return std::nullopt;
  return PrunedSchema(footer.Metadata(), changes.hidden);
}

}  // namespace

PlainView::PlainView(Footer& footer, bool require_authenticated, const ViewChanges& changes)
    : data_end_(footer.Stored().offset),
      // Also further away than a row group is long, or DuckDB might fetch the row group's whole span in one read.
      locked_offset_(2 * data_end_ + kBeyondMergedReads) {
  cipher_.aad = footer.FileAad();
  cipher_.ctr_pages = footer.Stored().algorithm.ctr_pages;
  cipher_.require_authenticated = require_authenticated;
  for (const Leaf& leaf : footer.Leaves()) column_names_.push_back(leaf.Name());

  const std::vector<Leaf>& leaves = footer.Leaves();
  const std::optional<PrunedSchema> pruned = PrunedFor(footer, changes);
  const RowRange& rows = changes.rows;
  std::vector<bool> is_shown;
  uint64_t first_row = 0;
  Struct metadata = footer.Rewrite([&](Struct& group, std::vector<Chunk>& chunks) {
    const uint64_t count = group.Size(RowGroup::kNumRows);
    for (const Chunk& chunk : chunks) {
      if (chunk.cover != Chunk::Cover::kColumnKey || !is_shown.empty()) continue;
      const std::string& id = chunk.key->material.id;
      if (id.empty() || id != footer.Key().material.id) column_keys_[column_names_.at(chunk.place.column)] = id;
    }
    is_shown.push_back(rows.IsAll() || rows.HasGroup(first_row, count));
    const auto is_hidden = [&](const Chunk& chunk) { return pruned && !pruned->Keeps(chunk.place.column); };
    chunks.erase(std::remove_if(chunks.begin(), chunks.end(), is_hidden), chunks.end());
    if (is_shown.back()) AddRowGroup(group, chunks, leaves, changes);
    first_row += count;
  });
  if (!rows.IsAll()) KeepRowGroups(metadata, is_shown);
  if (pruned) pruned->ApplyTo(metadata);
  SetZones(metadata, changes.zones);
  SettleRegions();
  footer_ =
      PlainTrailer(metadata.Erase(FileMetaData::kEncryptionAlgorithm).Erase(FileMetaData::kFooterSigningKeyMetadata));
  const uint64_t end = locked_.empty() ? data_end_ : locked_offset_ + column_names_.size() * kLockedChunkSize;
  footer_offset_ = end + std::max(FooterProbe(end + footer_.size()), footer_.size()) - footer_.size();
}

void PlainView::AddRowGroup(Struct& group, std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves,
                            const ViewChanges& changes) {
  if (changes.review) changes.review->Correct(chunks, leaves);
  for (Chunk& chunk : chunks) AddChunk(chunk, group.Size(RowGroup::kNumRows), leaves[chunk.place.column], changes);
  if (chunks.size() == leaves.size()) return;
  group.Erase(RowGroup::kSortingColumns);  // It counts columns from the left.
  if (chunks.empty()) {
    Lock(chunks.emplace_back(), group.Size(RowGroup::kNumRows), PlaceholderLeaf(),
         "is locked: your role may read no column of this file");
  }
}

void PlainView::AddChunk(Chunk& chunk, uint64_t rows, const Leaf& leaf, const ViewChanges& changes) {
  if (!chunk.meta) return Lock(chunk, rows, leaf, "is locked: " + chunk.key->problem);
  if (!chunk.key && cipher_.require_authenticated) {
    return Lock(
        chunk, rows, leaf,
        "is stored in plaintext, and duckseal_require_authenticated is on. Rewrite the file with `duckseal encrypt`");
  }
  const Struct& meta = *chunk.meta;
  const auto index = static_cast<uint32_t>(chunks_.size());
  const auto add = [&](Span span, Content content) {
    if (!span.Empty()) regions_.push_back({span, chunk.key ? content : Content::kStored, index});
  };
  const Span pages = PagesOf(meta);
  const Span offset_index = SpanAt(chunk.stored, ColumnChunk::kOffsetIndexOffset);
  add(pages, Content::kPages);
  add(offset_index, Content::kOffsetIndex);
  add(SpanAt(chunk.stored, ColumnChunk::kColumnIndexOffset), Content::kColumnIndex);
  if (meta.Integer(ColumnMetaData::kBloomFilterOffset, 0) > 0) {
    const uint64_t start = meta.Size(ColumnMetaData::kBloomFilterOffset);
    const Span span{start, start + SpanAt(meta, ColumnMetaData::kBloomFilterOffset).Size()};
    regions_.push_back({span, chunk.key ? Content::kBloomFilter : Content::kStored, index});
  }
  if (chunk.key) {
    const bool has_dictionary = pages.start != meta.Size(ColumnMetaData::kDataPageOffset);
    const bool is_compressed = meta.Integer(ColumnMetaData::kCodec, Codec::kUncompressed) != Codec::kUncompressed;
    chunks_.push_back({chunk.place, has_dictionary, is_compressed, chunk.key->secret, pages, offset_index,
                       changes.review && MayHaveSignedBounds(meta, leaf)});
  }
  chunk.stored.SetChild(ColumnChunk::kMetaData, meta)
      .Erase(ColumnChunk::kCryptoMetadata)
      .Erase(ColumnChunk::kEncryptedColumnMetadata);
}

void PlainView::Lock(Chunk& chunk, uint64_t rows, const Leaf& leaf, const std::string& reason) {
  locked_.try_emplace(chunk.place.column, "column " + Quoted(leaf.Name()) + " " + reason);
  Struct meta;
  meta.SetI32(ColumnMetaData::kType, leaf.physical_type)
      .SetEmptyEnums(ColumnMetaData::kEncodings)
      .SetStrings(ColumnMetaData::kPathInSchema, leaf.path)
      .SetI32(ColumnMetaData::kCodec, Codec::kUncompressed)
      .SetI64(ColumnMetaData::kNumValues, rows)
      .SetI64(ColumnMetaData::kTotalUncompressedSize, kLockedChunkSize)
      .SetI64(ColumnMetaData::kTotalCompressedSize, kLockedChunkSize)
      .SetI64(ColumnMetaData::kDataPageOffset, locked_offset_ + chunk.place.column * kLockedChunkSize);
  chunk.stored = Struct().SetI64(ColumnChunk::kFileOffset, 0).SetChild(ColumnChunk::kMetaData, meta);
}

void PlainView::SettleRegions() {
  std::sort(regions_.begin(), regions_.end(),
            [](const Region& a, const Region& b) { return a.span.start < b.span.start; });
  std::vector<Region> settled;
  for (size_t i = 0; i < regions_.size(); i++) {
    Region region = regions_[i];
    const uint64_t next = i + 1 < regions_.size() ? regions_[i + 1].span.start : data_end_;
    if (region.span.Empty()) region.span.end = next;
    if (region.span.start < kPlainMagic.size() || region.span.start >= next || region.span.end > next) {
      throw Damaged("the parts that the footer lists overlap or lie outside the file");
    }
    const bool continues = !settled.empty() && settled.back().span.end == region.span.start &&
                           settled.back().content == Content::kStored && region.content == Content::kStored;
    if (continues) {
      settled.back().span.end = region.span.end;
    } else {
      settled.push_back(region);
    }
  }
  regions_ = std::move(settled);
}

void PlainView::RequireAllColumns() const {
  if (!locked_.empty()) throw KeyUnavailable(locked_.begin()->second);
}

uint64_t PlainView::MemoryUsed() const {
  return sizeof *this + footer_.capacity() + chunks_.capacity() * sizeof(EncryptedChunk) +
         regions_.capacity() * sizeof(Region) + column_names_.size() * 2 * sizeof(std::string);
}

std::vector<PlainView::Region>::const_iterator PlainView::RegionFrom(uint64_t offset) const {
  return std::partition_point(regions_.begin(), regions_.end(), [&](const Region& r) { return r.span.end <= offset; });
}

std::optional<std::pair<size_t, size_t>> PlainView::ChunksFilling(Span span) const {
  if (span.Empty() || regions_.empty() || span.end > regions_.back().span.end) return std::nullopt;
  const Region& first = *RegionFrom(span.start);
  const Region& last = *RegionFrom(span.end - 1);
  const bool is_whole = first.content == Content::kPages && first.span.start == span.start &&
                        last.content == Content::kPages && last.span.end == span.end && first.chunk <= last.chunk;
  if (!is_whole || chunks_[first.chunk].place.row_group != chunks_[last.chunk].place.row_group) return std::nullopt;
  return std::pair(first.chunk, last.chunk);
}

Span PlainView::IndexesFrom(uint64_t offset, uint64_t most) const {
  Span span{offset, offset};
  for (auto region = RegionFrom(offset); region != regions_.end(); ++region) {
    const bool is_index = region->content != Content::kPages && region->content != Content::kStored;
    if (!is_index || region->span.start > span.end || region->span.end - offset > most) break;
    span.end = region->span.end;
  }
  return span;
}

uint64_t PlainView::Read(ByteSource& file, char* out, uint64_t size, uint64_t offset) const {
  if (offset > Size() || size > Size() - offset) throw Damaged("a read reaches past the end of the file");
  const Request request{{offset, offset + size}, out};
  if (size > 0 && request.span.end > locked_offset_) {
    const auto locked = locked_.lower_bound((std::max(offset, locked_offset_) - locked_offset_) / kLockedChunkSize);
    if (locked != locked_.end() && locked_offset_ + locked->first * kLockedChunkSize < request.span.end) {
      throw KeyUnavailable(locked->second);
    }
  }

  Window window(file, std::min(request.span.end, data_end_));
  uint64_t decrypted = 0;
  uint64_t filled = offset;
  for (auto region = RegionFrom(offset); region != regions_.end() && region->span.start < request.span.end; ++region) {
    request.Zero({filled, region->span.start});
    decrypted += ReadRegion(file, window, *region, request);
    filled = region->span.end;
  }
  request.Zero({filled, footer_offset_});
  request.Put(0, kPlainMagic);
  request.Put(footer_offset_, footer_);
  return decrypted;
}

uint64_t PlainView::ReadRegion(ByteSource& file, Window& window, const Region& region, const Request& request) const {
  const uint64_t start = std::max(region.span.start, request.span.start);
  if (region.content == Content::kStored) {
    window.CopyTo(request.out + (start - request.span.start), std::min(region.span.end, request.span.end) - start,
                  start);
    return 0;
  }
  const EncryptedChunk& chunk = chunks_[region.chunk];
  try {
    ChunkReader reader(cipher_, chunk, window);
    if (region.content == Content::kPages) {
      reader.ReadPages(FindPage(file, region.chunk, start), request);
    } else {
      const ModuleType index =
          region.content == Content::kColumnIndex ? ModuleType::kColumnIndex : ModuleType::kOffsetIndex;
      const std::string plain = region.content == Content::kBloomFilter ? reader.ReadBloomFilter(region.span)
                                                                        : reader.ReadIndex(region.span, index);
      request.Put(region.span.start, plain);
      request.Zero({region.span.start + plain.size(), region.span.end});
    }
    return reader.BytesDecrypted();
  } catch (const Error& error) {
    throw Error("column " + Quoted(column_names_[chunk.place.column]) + " of row group " +
                std::to_string(chunk.place.row_group) + ": " + error.what());
  }
}

ChunkReader::Position PlainView::FindPage(ByteSource& file, uint32_t chunk, uint64_t offset) const {
  const uint64_t first = chunks_[chunk].pages.start;
  if (offset == first) return {first, 0};
  std::unique_lock lock(mutex_);
  auto known = page_offsets_.find(chunk);
  if (known == page_offsets_.end()) {
    lock.unlock();
    Window exact(file, 0);
    std::vector<uint64_t> offsets = ChunkReader(cipher_, chunks_[chunk], exact).DataPageOffsets();
    lock.lock();
    known = page_offsets_.try_emplace(chunk, std::move(offsets)).first;
  }
  const std::vector<uint64_t>& offsets = known->second;
  const auto before = static_cast<size_t>(std::upper_bound(offsets.begin(), offsets.end(), offset) - offsets.begin());
  return before == 0 ? ChunkReader::Position{first, 0} : ChunkReader::Position{offsets[before - 1], before - 1};
}

}  // namespace duckseal::parquet

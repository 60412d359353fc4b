#include "core/parquet/encryptor.hpp"

#include <algorithm>

#include "core/parquet/page_pipeline.hpp"
#include "core/parquet/page_v1.hpp"
#include "core/parquet/trailer.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

constexpr size_t kFileIdSize = 16;

void RequireWithinLimit(uint64_t count, const char* what, const char* advice) {
  if (count <= kLargestOrdinal) return;
  throw NeedsRewrite("it has " + std::to_string(count) + " " + what + ", and Parquet's encryption allows 32,767. " +
                     advice);
}

class FileEncryptor {
 public:
  FileEncryptor(ByteSource& plain, ByteSink& out) : plain_(plain), out_(out), file_id_(RandomBytes(kFileIdSize)) {
    const Trailer trailer = ReadTrailer(plain);
    if (trailer.protection != Protection::kPlain) throw Error("it is not a plain Parquet file");
    metadata_ = Struct::Parse(trailer.footer);
    leaves_ = LeavesOf(metadata_);
    RequireWithinLimit(leaves_.size(), "columns", "Split the table");
    RequireWithinLimit(metadata_.Count(FileMetaData::kRowGroups), "row groups",
                       "Raise ROW_GROUP_SIZE or write several files");
    groups_ = metadata_.Children(FileMetaData::kRowGroups, kLargestOrdinal);
  }

  void MakeKeys(const WriteKeys& write_keys, const KeySet& keys, KeyWrapper& wrapper) {
    footer_key_.metadata = wrapper.Wrap(keys, write_keys.footer, footer_key_.secret).Serialize(true);
    for (const std::string& id : write_keys.Assign(leaves_)) {
      auto& key = column_keys_.emplace_back();
      if (id.empty()) continue;
      key.emplace();
      key->metadata = wrapper.Wrap(keys, id, key->secret).Serialize(false);
    }
  }

  void WritePages(unsigned threads) {
    out_.Write(kEncryptedMagic);
    PagePipeline pipeline(out_, kEncryptedMagic.size(), file_id_, threads);
    for (size_t group = 0; group < groups_.size(); group++) {
      std::vector<Struct> columns = groups_[group].Children(RowGroup::kColumns, kLargestOrdinal);
      if (columns.size() != leaves_.size()) throw Damaged("a row group does not match the schema");
      if (groups_[group].Integer(RowGroup::kNumRows, -1) < 0) throw Damaged("a row group has no row count");
      for (size_t column = 0; column < columns.size(); column++) {
        Entry& entry = entries_.emplace_back();
        entry.stored = std::move(columns[column]);
        if (entry.stored.Has(ColumnChunk::kFilePath))
          throw Error("its columns are in other files; encrypt those instead");
        const Struct meta = entry.stored.Child(ColumnChunk::kMetaData);
        entry.chunk.place = {static_cast<uint16_t>(group), static_cast<uint16_t>(column)};
        entry.chunk.leaf = &leaves_[column];
        entry.chunk.key = column_keys_[column] ? &column_keys_[column]->secret : &footer_key_.secret;
        entry.chunk.codec = meta.Integer(ColumnMetaData::kCodec);
        pipeline.AddChunk(plain_, PagesOf(meta), entry.chunk);
      }
    }
    offset_ = pipeline.Finish();
  }

  void WriteIndexes() {
    for (Entry& entry : entries_) WriteBloomFilter(entry);
    for (Entry& entry : entries_) WriteIndex(entry, ColumnChunk::kColumnIndexOffset, ModuleType::kColumnIndex);
    for (Entry& entry : entries_) WriteIndex(entry, ColumnChunk::kOffsetIndexOffset, ModuleType::kOffsetIndex);
  }

  void WriteFooter() {
    auto entry = entries_.begin();
    for (size_t ordinal = 0; ordinal < groups_.size(); ordinal++) {
      std::vector<Struct> columns;
      uint64_t start = 0;
      uint64_t size = 0;
      for (; columns.size() < leaves_.size(); ++entry) {
        if (start == 0) start = entry->chunk.pages.start;
        size += entry->chunk.pages.Size();
        columns.push_back(DescribeChunk(*entry));
      }
      groups_[ordinal]
          .SetChildren(RowGroup::kColumns, columns)
          .SetI64(RowGroup::kFileOffset, start)
          .SetI64(RowGroup::kTotalCompressedSize, size)
          .SetI16(RowGroup::kOrdinal, ordinal);
    }
    metadata_.SetChildren(FileMetaData::kRowGroups, groups_);
    Struct algorithm;
    algorithm.SetChild(EncryptionAlgorithm::kAesGcmV1, Struct().SetBinary(AesGcm::kAadFileUnique, file_id_));
    pending_ += SealedTrailer(Protection::kEncryptedFooter, algorithm, file_id_, footer_key_.secret,
                              footer_key_.metadata, std::move(metadata_));
    out_.Write(pending_);
  }

 private:
  struct NewKey {
    Secret secret = RandomKey();
    std::string metadata;
  };

  struct Entry {
    Struct stored;
    OutgoingChunk chunk;
    Span bloom_filter;
  };

  Span WriteModule(const OutgoingChunk& chunk, ModuleType type, Bytes plain) {
    constexpr size_t kFlushAt = size_t{1} << 20U;
    Gcm gcm(*chunk.key);
    AppendModule(pending_, gcm, plain, chunk.place.Aad(file_id_, type));
    if (pending_.size() >= kFlushAt) out_.Write(std::exchange(pending_, {}));
    const uint64_t start = std::exchange(offset_, offset_ + plain.size() + kGcmModuleOverhead);
    return {start, offset_};
  }

  void WriteBloomFilter(Entry& entry) {
    constexpr uint64_t kLargestHeader = 256;
    const Struct meta = entry.stored.Child(ColumnChunk::kMetaData);
    if (meta.Integer(ColumnMetaData::kBloomFilterOffset, 0) <= 0) return;
    const uint64_t start = std::min(meta.Size(ColumnMetaData::kBloomFilterOffset), plain_.Size());
    size_t used = 0;
    Struct header = Struct::Parse(plain_.ReadString(std::min(kLargestHeader, plain_.Size() - start), start), &used);
    const uint64_t size = header.Size(BloomFilterHeader::kNumBytes);
    if (size > kLargestIndex) throw Damaged("a Bloom filter is larger than the limit of 256 MiB");
    entry.bloom_filter = WriteModule(entry.chunk, ModuleType::kBloomFilterHeader, header.ErasePadding().Serialize());
    entry.bloom_filter.end =
        WriteModule(entry.chunk, ModuleType::kBloomFilterBitset, plain_.ReadString(size, start + used)).end;
  }

  static void MovePageLocations(Struct& index, const OutgoingChunk& chunk) {
    std::vector<Struct> locations = index.Children(OffsetIndex::kPageLocations, kLargestOrdinal);
    const auto same = [](const Struct& location, const OutgoingChunk::Moved& page) {
      return location.Size(PageLocation::kOffset) == page.from;
    };
    if (!std::equal(locations.begin(), locations.end(), chunk.data_pages.begin(), chunk.data_pages.end(), same)) {
      throw NeedsRewrite("its offset index does not match its pages");
    }
    for (size_t i = 0; i < locations.size(); i++) {
      const Span to = chunk.data_pages[i].to;
      locations[i].SetI64(PageLocation::kOffset, to.start).SetI32(PageLocation::kCompressedPageSize, to.Size());
    }
    index.SetChildren(OffsetIndex::kPageLocations, locations);
  }

  void WriteIndex(Entry& entry, thrift::FieldId offset_field, ModuleType type) {
    const auto length_field = static_cast<thrift::FieldId>(offset_field + 1);
    const Span from = SpanAt(entry.stored, offset_field);
    entry.stored.Erase(offset_field).Erase(length_field);
    if (from.Empty()) return;
    Struct index = Struct::Parse(plain_.ReadString(from.Size(), from.start));
    if (type == ModuleType::kOffsetIndex) MovePageLocations(index, entry.chunk);
    const Span to = WriteModule(entry.chunk, type, index.Serialize());
    entry.stored.SetI64(offset_field, to.start).SetI32(length_field, to.Size());
  }

  static Struct MovedMetadata(const Entry& entry) {
    const OutgoingChunk& chunk = entry.chunk;
    Struct meta = entry.stored.Child(ColumnChunk::kMetaData);
    meta.SetI64(ColumnMetaData::kTotalUncompressedSize, chunk.uncompressed_size)
        .SetI64(ColumnMetaData::kTotalCompressedSize, chunk.pages.Size())
        .SetI64(ColumnMetaData::kDataPageOffset,
                chunk.data_pages.empty() ? chunk.pages.end : chunk.data_pages[0].to.start)
        .Erase(ColumnMetaData::kIndexPageOffset)
        .Erase(ColumnMetaData::kDictionaryPageOffset)
        .Erase(ColumnMetaData::kBloomFilterOffset)
        .Erase(ColumnMetaData::kBloomFilterLength);
    if (chunk.has_dictionary) meta.SetI64(ColumnMetaData::kDictionaryPageOffset, chunk.pages.start);
    if (!entry.bloom_filter.Empty()) {
      meta.SetI64(ColumnMetaData::kBloomFilterOffset, entry.bloom_filter.start)
          .SetI32(ColumnMetaData::kBloomFilterLength, entry.bloom_filter.Size());
    }
    if (meta.Has(ColumnMetaData::kEncodingStats)) {
      std::vector<Struct> stats = meta.Children(ColumnMetaData::kEncodingStats, kLargestOrdinal);
      for (Struct& stat : stats) {
        if (stat.Integer(PageEncodingStats::kPageType) != PageType::kDataPageV2) continue;
        stat.SetI32(PageEncodingStats::kPageType, PageType::kDataPage);
      }
      meta.SetChildren(ColumnMetaData::kEncodingStats, stats);
    }
    return meta;
  }

  Struct DescribeChunk(Entry& entry) const {
    const Struct meta = MovedMetadata(entry);
    Struct column = std::move(entry.stored);
    Struct crypto;
    if (const auto& key = column_keys_[entry.chunk.place.column]) {
      Struct with_key;
      with_key.SetStrings(EncryptionWithColumnKey::kPathInSchema, entry.chunk.leaf->path)
          .SetBinary(EncryptionWithColumnKey::kKeyMetadata, key->metadata);
      crypto.SetChild(ColumnCryptoMetaData::kWithColumnKey, with_key);
      Gcm gcm(key->secret);
      std::string sealed;
      AppendModule(sealed, gcm, meta.Serialize(), entry.chunk.place.Aad(file_id_, ModuleType::kColumnMetaData));
      column.SetBinary(ColumnChunk::kEncryptedColumnMetadata, sealed).Erase(ColumnChunk::kMetaData);
    } else {
      crypto.SetChild(ColumnCryptoMetaData::kWithFooterKey, Struct());
      column.SetChild(ColumnChunk::kMetaData, meta).Erase(ColumnChunk::kEncryptedColumnMetadata);
    }
    column.SetI64(ColumnChunk::kFileOffset, 0).SetChild(ColumnChunk::kCryptoMetadata, crypto);
    return column;
  }

  ByteSource& plain_;
  ByteSink& out_;
  std::string file_id_;
  Struct metadata_;
  std::vector<Leaf> leaves_;
  std::vector<Struct> groups_;
  NewKey footer_key_;
  std::vector<std::optional<NewKey>> column_keys_;
  std::deque<Entry> entries_;
  /// The file's size so far, counting the bytes that are pending.
  uint64_t offset_ = 0;
  std::string pending_;
};

}  // namespace

void Encrypt(ByteSource& plain, ByteSink& out, const WriteKeys& write_keys, const KeySet& keys, KeyWrapper& wrapper,
             unsigned threads) {
  FileEncryptor encryptor(plain, out);
  encryptor.MakeKeys(write_keys, keys, wrapper);
  encryptor.WritePages(std::max(threads, 1U));
  encryptor.WriteIndexes();
  encryptor.WriteFooter();
}

}  // namespace duckseal::parquet

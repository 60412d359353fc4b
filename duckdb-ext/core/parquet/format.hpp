#pragma once

// The field ids and constants of Parquet's metadata that duckseal touches, under the specification's names.

#include "core/base/io.hpp"
#include "core/parquet/thrift.hpp"

namespace duckseal::parquet {

constexpr Bytes kPlainMagic = "PAR1";
constexpr Bytes kEncryptedMagic = "PARE";
/// The footer's length and the magic.
constexpr size_t kTailSize = 8;

constexpr uint64_t kLargestFooter = uint64_t{256} << 20U;
constexpr uint64_t kLargestPageHeader = uint64_t{16} << 20U;
constexpr uint64_t kLargestIndex = uint64_t{256} << 20U;
constexpr size_t kMostSchemaElements = size_t{1} << 18U;
/// Row groups, columns and pages are numbered with two signed bytes in the AAD.
constexpr size_t kLargestOrdinal = 32767;

// clang-format off
struct FileMetaData { enum : thrift::FieldId {
  kVersion = 1, kSchema = 2, kNumRows = 3, kRowGroups = 4, kCreatedBy = 6, kColumnOrders = 7, kEncryptionAlgorithm = 8,
  kFooterSigningKeyMetadata = 9 }; };
struct FileCryptoMetaData { enum : thrift::FieldId { kEncryptionAlgorithm = 1, kKeyMetadata = 2 }; };
struct EncryptionAlgorithm { enum : thrift::FieldId { kAesGcmV1 = 1, kAesGcmCtrV1 = 2 }; };
struct AesGcm { enum : thrift::FieldId { kAadPrefix = 1, kAadFileUnique = 2, kSupplyAadPrefix = 3 }; };
struct SchemaElement { enum : thrift::FieldId {
  kType = 1, kRepetitionType = 3, kName = 4, kNumChildren = 5, kConvertedType = 6, kLogicalType = 10 }; };
struct LogicalType { enum : thrift::FieldId { kTimestamp = 8, kFloat16 = 15 }; };
struct TimestampType { enum : thrift::FieldId { kIsAdjustedToUtc = 1 }; };
struct RowGroup { enum : thrift::FieldId {
  kColumns = 1, kTotalByteSize = 2, kNumRows = 3, kSortingColumns = 4, kFileOffset = 5, kTotalCompressedSize = 6,
  kOrdinal = 7 }; };
struct ColumnChunk { enum : thrift::FieldId {
  kFilePath = 1, kFileOffset = 2, kMetaData = 3, kOffsetIndexOffset = 4, kOffsetIndexLength = 5, kColumnIndexOffset = 6,
  kColumnIndexLength = 7, kCryptoMetadata = 8, kEncryptedColumnMetadata = 9 }; };
struct ColumnCryptoMetaData { enum : thrift::FieldId { kWithFooterKey = 1, kWithColumnKey = 2 }; };
struct EncryptionWithColumnKey { enum : thrift::FieldId { kPathInSchema = 1, kKeyMetadata = 2 }; };
struct ColumnMetaData { enum : thrift::FieldId {
  kType = 1, kEncodings = 2, kPathInSchema = 3, kCodec = 4, kNumValues = 5, kTotalUncompressedSize = 6,
  kTotalCompressedSize = 7, kDataPageOffset = 9, kIndexPageOffset = 10, kDictionaryPageOffset = 11, kStatistics = 12,
  kEncodingStats = 13, kBloomFilterOffset = 14, kBloomFilterLength = 15 }; };
struct Statistics { enum : thrift::FieldId {
  kMax = 1, kMin = 2, kMaxValue = 5, kMinValue = 6, kIsMaxValueExact = 7, kNanCount = 9 }; };
struct PageEncodingStats { enum : thrift::FieldId { kPageType = 1 }; };
struct PageHeader { enum : thrift::FieldId {
  kType = 1, kUncompressedPageSize = 2, kCompressedPageSize = 3, kCrc = 4, kDataPageHeader = 5, kDataPageHeaderV2 = 8 }; };
struct DataPageHeader { enum : thrift::FieldId {
  kNumValues = 1, kEncoding = 2, kDefinitionLevelEncoding = 3, kRepetitionLevelEncoding = 4, kStatistics = 5 }; };
struct DataPageHeaderV2 { enum : thrift::FieldId {
  kNumValues = 1, kEncoding = 4, kDefinitionLevelsByteLength = 5, kRepetitionLevelsByteLength = 6, kIsCompressed = 7,
  kStatistics = 8 }; };
struct OffsetIndex { enum : thrift::FieldId { kPageLocations = 1 }; };
struct PageLocation { enum : thrift::FieldId { kOffset = 1, kCompressedPageSize = 2 }; };
struct BloomFilterHeader { enum : thrift::FieldId { kNumBytes = 1 }; };

struct PageType { enum : int64_t { kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3 }; };
struct PhysicalType { enum : int64_t { kInt32 = 1, kFloat = 4, kDouble = 5, kByteArray = 6, kFixedLenByteArray = 7 }; };
struct ConvertedType { enum : int64_t { kMap = 1, kMapKeyValue = 2, kList = 3, kUint8 = 11, kUint64 = 14 }; };
struct Repetition { enum : int64_t { kRequired = 0, kRepeated = 2 }; };
struct Codec { enum : int64_t { kUncompressed = 0, kSnappy = 1, kZstd = 6 }; };
struct Encoding { enum : int64_t { kRle = 3 }; };
// clang-format on

/// Where a column chunk's pages lie. Writers put 0 for the offset of a kind of page that the chunk lacks.
inline Span PagesOf(const thrift::Struct& meta) {
  const uint64_t data = meta.Size(ColumnMetaData::kDataPageOffset);
  const uint64_t dictionary =
      meta.Integer(ColumnMetaData::kDictionaryPageOffset, 0) > 0 ? meta.Size(ColumnMetaData::kDictionaryPageOffset) : 0;
  const uint64_t start = dictionary > 0 && (data == 0 || dictionary < data) ? dictionary : data;
  return {start, start + meta.Size(ColumnMetaData::kTotalCompressedSize)};
}

/// The span that an offset field and the length field after it describe: empty if either is missing.
inline Span SpanAt(const thrift::Struct& holder, thrift::FieldId offset) {
  const auto length = static_cast<thrift::FieldId>(offset + 1);
  if (holder.Integer(offset, 0) <= 0 || holder.Integer(length, 0) <= 0) return {};
  if (holder.Size(length) > kLargestIndex) throw Damaged("an index is larger than the limit of 256 MiB");
  return {holder.Size(offset), holder.Size(offset) + holder.Size(length)};
}

}  // namespace duckseal::parquet

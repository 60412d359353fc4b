#include "core/parquet/page_v1.hpp"

#include <algorithm>

#include "core/parquet/format.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

/// The start of a Snappy stream of `total` bytes, whose first bytes are `literal`. Snappy's copies count backwards from
/// their own place, so the elements of another stream can follow unchanged.
std::string SnappyStart(Bytes literal, uint64_t total) {
  constexpr char kLiteralWithFourByteLength = static_cast<char>(63U << 2U);
  std::string out;
  thrift::AppendVarint(out, total);
  if (literal.empty()) return out;
  out += kLiteralWithFourByteLength;
  Append(out, static_cast<uint32_t>(literal.size() - 1));
  return out.append(literal);
}

/// A Zstandard frame of raw blocks. Decoders join consecutive frames.
std::string ZstdFrame(Bytes literal) {
  constexpr size_t kLargestBlock = size_t{128} << 10U;
  constexpr Bytes kMagicAndSingleSegmentHeader = "\x28\xb5\x2f\xfd\xa0";
  std::string out(kMagicAndSingleSegmentHeader);
  Append(out, static_cast<uint32_t>(literal.size()));
  do {
    const size_t size = std::min(literal.size(), kLargestBlock);
    Append(out, static_cast<uint32_t>(size << 3U | (size == literal.size() ? 1U : 0U)));
    out.pop_back();  // A block header has three bytes.
    out += literal.substr(0, size);
    literal.remove_prefix(size);
  } while (!literal.empty());
  return out;
}

/// The compressed form of `literal` followed by what `compressed` holds.
std::string Splice(Bytes literal, Bytes compressed, uint64_t total, int64_t codec) {
  if (codec == Codec::kUncompressed) return std::string(literal);
  if (literal.empty() && !compressed.empty()) return std::string(compressed);
  if (codec == Codec::kZstd) return ZstdFrame(literal).append(compressed);
  if (codec != Codec::kSnappy) throw NeedsRewrite("its v2 pages use a codec other than Snappy or Zstandard");
  if (!compressed.empty()) thrift::TakeVarint(compressed);
  return SnappyStart(literal, total).append(compressed);
}

}  // namespace

void ConvertToV1(Struct& header, std::string& body, const Leaf& leaf, int64_t codec) {
  const Struct v2 = header.Child(PageHeader::kDataPageHeaderV2);
  const Bytes repetition = Slice(body, 0, v2.Size(DataPageHeaderV2::kRepetitionLevelsByteLength));
  const Bytes definition = Slice(body, repetition.size(), v2.Size(DataPageHeaderV2::kDefinitionLevelsByteLength));
  const uint64_t levels = repetition.size() + definition.size();
  if (header.Size(PageHeader::kUncompressedPageSize) < levels) throw Damaged("a page is smaller than its levels");

  std::string literal;
  const auto add_levels = [&](Bytes run) {
    Append(literal, static_cast<uint32_t>(run.size()));
    literal += run;
  };
  if (leaf.has_repetition_levels) add_levels(repetition);
  if (leaf.has_definition_levels) add_levels(definition);
  const uint64_t total = literal.size() + header.Size(PageHeader::kUncompressedPageSize) - levels;
  Bytes compressed = Bytes(body).substr(levels);
  if (codec == Codec::kUncompressed || !v2.Bool(DataPageHeaderV2::kIsCompressed, true)) {
    literal += compressed;
    compressed = {};
  }
  body = Splice(literal, compressed, total, codec);

  Struct v1;
  v1.SetI32(DataPageHeader::kNumValues, v2.Size(DataPageHeaderV2::kNumValues))
      .SetI32(DataPageHeader::kEncoding, v2.Size(DataPageHeaderV2::kEncoding))
      .SetI32(DataPageHeader::kDefinitionLevelEncoding, Encoding::kRle)
      .SetI32(DataPageHeader::kRepetitionLevelEncoding, Encoding::kRle);
  if (v2.Has(DataPageHeaderV2::kStatistics))
    v1.SetChild(DataPageHeader::kStatistics, v2.Child(DataPageHeaderV2::kStatistics));
  header.SetI32(PageHeader::kType, PageType::kDataPage)
      .SetI32(PageHeader::kUncompressedPageSize, total)
      .SetChild(PageHeader::kDataPageHeader, v1)
      .Erase(PageHeader::kDataPageHeaderV2);
}

}  // namespace duckseal::parquet

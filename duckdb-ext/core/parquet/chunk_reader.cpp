#include "core/parquet/chunk_reader.hpp"

#include "core/parquet/crc32.hpp"
#include "core/parquet/statistics.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

uint64_t LevelsSize(const Struct& header) {
  if (header.Integer(PageHeader::kType) != PageType::kDataPageV2) return 0;
  const Struct v2 = header.Child(PageHeader::kDataPageHeaderV2);
  return v2.Size(DataPageHeaderV2::kDefinitionLevelsByteLength) +
         v2.Size(DataPageHeaderV2::kRepetitionLevelsByteLength);
}

}  // namespace

void Request::Put(uint64_t offset, Bytes bytes) const {
  const uint64_t start = std::max(span.start, offset);
  const uint64_t end = std::min(span.end, offset + bytes.size());
  if (start < end) bytes.copy(out + (start - span.start), end - start, start - offset);
}

void Request::Zero(Span part) const {
  const uint64_t start = std::max(span.start, part.start);
  const uint64_t end = std::min(span.end, part.end);
  if (start < end) std::memset(out + (start - span.start), 0, end - start);
}

Bytes ChunkReader::ModuleAt(uint64_t offset, uint64_t end, uint64_t largest) {
  const uint64_t room = std::min(end - offset, largest);
  const uint64_t size =
      room < kLengthSize ? kLengthSize : kLengthSize + Load<uint32_t>(window_.Get(offset, kLengthSize));
  if (size > room) throw Damaged("an encrypted module has the wrong length");
  return window_.Get(offset, size);
}

std::string ChunkReader::Open(Bytes module, ModuleType type, const char* what) {
  auto plain = OpenModule(gcm_, module, chunk_.place.Aad(file_.aad, type));
  if (!plain) throw Damaged(std::string(what) + " fails authentication");
  decrypted_ += plain->size();
  return std::move(*plain);
}

ChunkReader::Page ChunkReader::ReadHeader(Position at) {
  if (at.ordinal > kLargestOrdinal) throw Damaged("a column chunk has more pages than encryption allows");
  const Bytes module = ModuleAt(at.offset, chunk_.pages.end, kLargestPageHeader);
  const bool is_first = at.offset == chunk_.pages.start;
  Page page{{}, is_first && chunk_.has_dictionary, static_cast<uint16_t>(at.ordinal), {}};
  const auto open = [&] {
    const ModuleType type = page.is_dictionary ? ModuleType::kDictionaryPageHeader : ModuleType::kDataPageHeader;
    return OpenModule(gcm_, module, chunk_.place.Aad(file_.aad, type, page.ordinal));
  };
  auto plain = open();
  if (!plain && is_first) {  // Not every writer sets dictionary_page_offset. The tag settles what the page is.
    page.is_dictionary = !page.is_dictionary;
    plain = open();
  }
  if (!plain) throw Damaged("a page header fails authentication");
  decrypted_ += plain->size();
  page.header = Struct::Parse(*plain);
  page.body.start = at.offset + module.size();
  page.body.end = page.body.start + page.header.Size(PageHeader::kCompressedPageSize);
  if (page.body.end > chunk_.pages.end) throw Damaged("a page reaches past its column chunk");
  return page;
}

bool ChunkReader::DecryptModule(const Page& page, Bytes module, char* out) {
  if (!IsModule(module)) return false;
  const Bytes sealed = module.substr(kLengthSize);
  const ModuleType type = page.is_dictionary ? ModuleType::kDictionaryPage : ModuleType::kDataPage;
  const std::string aad = chunk_.place.Aad(file_.aad, type, page.ordinal);
  if (!file_.ctr_pages) return gcm_.Open(sealed, aad, out);
  // No tag covers the algorithm's name under an encrypted footer, and CTR turns a GCM page into garbage without an
  // error. An uncompressed page gives that away for certain, since its authenticated header leaves no room for a tag.
  // A compressed one does so only while its tag is intact; docs/threat-model.md states that limit.
  const bool has_room_for_tag =
      !chunk_.is_compressed &&
      page.body.Size() == page.header.Size(PageHeader::kUncompressedPageSize) + kGcmModuleOverhead;
  if (has_room_for_tag || (!file_.ctr_confirmed && gcm_.Open(sealed, aad))) {
    throw Damaged("the pages are AES-GCM, but the file was relabelled as AES_GCM_CTR_V1");
  }
  file_.ctr_confirmed = true;
  if (!ctr_) ctr_.emplace(Aes::Mode::kCtr, chunk_.key->Reveal());
  ctr_->Begin(Aes::Direction::kDecrypt, std::string(Slice(sealed, 0, kNonceSize)).append("\0\0\0\1", 4));
  ctr_->Update(sealed.substr(kNonceSize), out);
  return true;
}

void ChunkReader::DecryptBody(const Page& page, char* out) {
  const Bytes body = window_.Get(page.body.start, page.body.Size());
  // Where no tag covers the bytes, the CRC in the authenticated header is the only check there is.
  const auto check_crc = [&] {
    if (page.header.Has(PageHeader::kCrc) &&
        static_cast<uint32_t>(page.header.Integer(PageHeader::kCrc)) != Crc32(body)) {
      throw Damaged("a page fails its CRC");
    }
  };
  if (file_.ctr_pages) check_crc();
  if (DecryptModule(page, body, out)) return;

  // Arrow encrypts the levels of a v2 page with its values. parquet-java leaves them in plaintext before the module.
  const uint64_t levels = LevelsSize(page.header);
  if (levels == 0 || levels > body.size() || !DecryptModule(page, body.substr(levels), out + levels)) {
    throw Damaged("a page fails authentication");
  }
  if (file_.require_authenticated) {
    throw Error(
        "its v2 pages keep their levels outside the encryption, and duckseal_require_authenticated is on. "
        "Rewrite the file with `duckseal encrypt`");
  }
  if (!file_.ctr_pages) check_crc();
  file_.saw_plain_levels = true;
  body.copy(out, levels);
}

void ChunkReader::ReadPages(Position first, const Request& request) {
  const uint64_t overhead = file_.ctr_pages ? kCtrModuleOverhead : kGcmModuleOverhead;
  for (Position at = first; at.offset < std::min(request.span.end, chunk_.pages.end);) {
    const Page page = ReadHeader(at);
    if (page.body.Size() < overhead) throw Damaged("a page is too short to be encrypted");
    const Span plain{page.body.start + overhead, page.body.end};
    Struct header = page.header;
    header.SetI32(PageHeader::kCompressedPageSize, plain.Size()).Erase(PageHeader::kCrc).ErasePadding();
    if (chunk_.hides_signed_bounds) HideSignedBounds(header);
    request.Put(at.offset, header.SerializePadded(plain.start - at.offset));
    if (plain.start >= request.span.start && plain.end <= request.span.end) {
      DecryptBody(page, request.out + (plain.start - request.span.start));
      decrypted_ += plain.Size();
    } else if (plain.start < request.span.end && plain.end > request.span.start) {
      std::string whole(plain.Size(), '\0');
      DecryptBody(page, whole.data());
      decrypted_ += plain.Size();
      request.Put(plain.start, whole);
    }
    at = page.Next();
  }
}

void ChunkReader::ReadFirstDataPage() {
  for (Position at{chunk_.pages.start, 0}; at.offset < chunk_.pages.end && at.ordinal == 0;) {
    const Page page = ReadHeader(at);
    if (!page.is_dictionary) DecryptBody(page, std::string(page.body.Size(), '\0').data());
    at = page.Next();
  }
}

std::vector<uint64_t> ChunkReader::DataPageOffsets() {
  std::vector<uint64_t> offsets;
  if (!chunk_.offset_index.Empty()) {
    const Struct index = Struct::Parse(ReadIndex(chunk_.offset_index, ModuleType::kOffsetIndex));
    for (const Struct& location : index.Children(OffsetIndex::kPageLocations, kLargestOrdinal + 1)) {
      const uint64_t offset = location.Size(PageLocation::kOffset);
      const uint64_t lowest = offsets.empty() ? chunk_.pages.start : offsets.back() + 1;
      if (offset < lowest || offset >= chunk_.pages.end)
        throw Damaged("the offset index does not match its column chunk");
      offsets.push_back(offset);
    }
    return offsets;
  }
  for (Position at{chunk_.pages.start, 0}; at.offset < chunk_.pages.end;) {
    const Page page = ReadHeader(at);
    if (!page.is_dictionary) offsets.push_back(at.offset);
    at = page.Next();
  }
  return offsets;
}

std::string ChunkReader::ReadIndex(Span span, ModuleType type) {
  return Open(window_.Get(span.start, span.Size()), type, "a page index");
}

std::string ChunkReader::ReadBloomFilter(Span span) {
  const Bytes header_module = ModuleAt(span.start, span.end, kLargestPageHeader);
  const uint64_t bitset = span.start + header_module.size();
  const std::string plain = Open(header_module, ModuleType::kBloomFilterHeader, "a Bloom filter");
  const std::string header = Struct::Parse(plain).ErasePadding().SerializePadded(plain.size() + 2 * kGcmModuleOverhead);
  return header + Open(ModuleAt(bitset, span.end, kLargestIndex), ModuleType::kBloomFilterBitset, "a Bloom filter");
}

}  // namespace duckseal::parquet

#include "core/parquet/page_pipeline.hpp"

#include "core/base/text.hpp"
#include "core/parquet/crc32.hpp"
#include "core/parquet/page_v1.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

constexpr uint64_t kBatchSize = uint64_t{4} << 20U;

/// Reads a span from front to back in large steps, so that a ByteSource that decrypts does each page about once.
class PageScanner {
 public:
  PageScanner(ByteSource& file, Span span) : file_(file), next_(span.start), end_(span.end) {}

  uint64_t Offset() const { return next_ - Held().size(); }
  bool AtEnd() const { return Offset() == end_; }

  Struct TakeHeader() {
    for (;;) {
      try {
        size_t used = 0;
        Struct header = Struct::Parse(Held(), &used);
        taken_ += used;
        return header;
      } catch (const thrift::Truncated&) {
        if (next_ == end_ || Held().size() > kLargestPageHeader) throw;
        Hold(Held().size() + 1);
      }
    }
  }

  std::string Take(uint64_t size) {
    Hold(size);
    std::string bytes(Held().substr(0, size));
    taken_ += size;
    return bytes;
  }

  void Hold(uint64_t size) {
    const uint64_t held = Held().size();
    if (size <= held) return;
    if (size - held > end_ - next_) throw Damaged("a page reaches past its column chunk");
    const uint64_t more = std::min(end_ - next_, std::max(size - held, kBatchSize));
    buffer_.erase(0, std::exchange(taken_, 0));
    buffer_.resize(held + more);
    file_.Read(buffer_.data() + held, more, next_);
    next_ += more;
  }

 private:
  Bytes Held() const { return Bytes(buffer_).substr(taken_); }

  ByteSource& file_;
  uint64_t next_;
  uint64_t end_;
  std::string buffer_;
  size_t taken_ = 0;
};

bool IsDictionary(const Struct& header) { return header.Integer(PageHeader::kType) == PageType::kDictionaryPage; }

}  // namespace

void PagePipeline::AddChunk(ByteSource& plain, Span span, OutgoingChunk& chunk) {
  if (span.end > plain.Size()) throw Damaged("a column chunk reaches past the end of the file");
  size_t ordinal = 0;
  for (PageScanner scanner(plain, span); !scanner.AtEnd();) {
    const uint64_t from = scanner.Offset();
    scanner.Hold(1);
    Struct header = scanner.TakeHeader();
    std::string body = scanner.Take(header.Size(PageHeader::kCompressedPageSize));
    const int64_t type = header.Integer(PageHeader::kType);
    const bool is_data = type == PageType::kDataPage || type == PageType::kDataPageV2;
    if (!is_data && !(IsDictionary(header) && from == span.start))
      throw NeedsRewrite("it has a page of an unusual kind");
    if (is_data && ordinal == kLargestOrdinal) {
      throw NeedsRewrite("column " + Quoted(chunk.leaf->Name()) + " has more than 32,767 pages in one row group, the " +
                         "limit of Parquet's encryption. Write smaller row groups or larger pages");
    }
    filled_ += body.size() + sizeof(Page);
    filling_.push_back({&chunk, from, static_cast<uint16_t>(ordinal), std::move(header), std::move(body)});
    if (is_data) ordinal++;
    if (filled_ >= kBatchSize) Submit();
  }
}

PagePipeline::Batch PagePipeline::Seal(std::vector<Page> pages) const {
  Batch batch{std::move(pages), {}};
  uint64_t estimate = 0;
  for (const Page& page : batch.pages) estimate += page.body.size() + 256;
  batch.sealed.reserve(estimate);
  for (Page& page : batch.pages) {
    const OutgoingChunk& chunk = *page.chunk;
    Struct& header = page.header;
    // Encrypting a damaged page would put a valid tag on it.
    if (header.Has(PageHeader::kCrc) && static_cast<uint32_t>(header.Integer(PageHeader::kCrc)) != Crc32(page.body)) {
      throw Damaged("a page of column " + Quoted(chunk.leaf->Name()) + " fails its CRC");
    }
    if (header.Integer(PageHeader::kType) == PageType::kDataPageV2)
      ConvertToV1(header, page.body, *chunk.leaf, chunk.codec);
    header.SetI32(PageHeader::kCompressedPageSize, page.body.size() + kGcmModuleOverhead)
        .Erase(PageHeader::kCrc)
        .ErasePadding();

    const bool is_dictionary = IsDictionary(header);
    const auto aad = [&](ModuleType type) { return chunk.place.Aad(file_aad_, type, page.ordinal); };
    Gcm gcm(*chunk.key);
    const size_t start = batch.sealed.size();
    AppendModule(batch.sealed, gcm, header.Serialize(),
                 aad(is_dictionary ? ModuleType::kDictionaryPageHeader : ModuleType::kDataPageHeader));
    page.header_size = batch.sealed.size() - start;
    AppendModule(batch.sealed, gcm, page.body,
                 aad(is_dictionary ? ModuleType::kDictionaryPage : ModuleType::kDataPage));
    std::string().swap(page.body);
  }
  return batch;
}

void PagePipeline::Submit() {
  running_.push_back(std::async(threads_ > 1 ? std::launch::async : std::launch::deferred, &PagePipeline::Seal, this,
                                std::exchange(filling_, {})));
  filled_ = 0;
  while (running_.size() >= threads_) WriteOldest();
}

void PagePipeline::WriteOldest() {
  const Batch batch = running_.front().get();
  running_.pop_front();
  out_.Write(batch.sealed);
  for (const Page& page : batch.pages) {
    OutgoingChunk& chunk = *page.chunk;
    const Span to{offset_, offset_ + page.header_size + page.header.Size(PageHeader::kCompressedPageSize)};
    chunk.pages = {chunk.pages.Empty() ? to.start : chunk.pages.start, to.end};
    chunk.uncompressed_size += page.header_size + page.header.Size(PageHeader::kUncompressedPageSize);
    if (IsDictionary(page.header)) {
      chunk.has_dictionary = true;
    } else {
      chunk.data_pages.push_back({page.from, to});
    }
    offset_ = to.end;
  }
}

uint64_t PagePipeline::Finish() {
  Submit();
  while (!running_.empty()) WriteOldest();
  return offset_;
}

}  // namespace duckseal::parquet

#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "core/parquet/format.hpp"
#include "core/parquet/module.hpp"
#include "core/parquet/window.hpp"

namespace duckseal::parquet {

/// A range of the plain view that is being filled.
struct Request {
  Span span;
  char* out;

  /// Copies the part of `bytes`, which belong at `offset`, that the request covers.
  void Put(uint64_t offset, Bytes bytes) const;
  void Zero(Span part) const;
};

/// What all chunks of a file share.
struct FileCipher {
  std::string aad;
  bool ctr_pages = false;
  bool require_authenticated = false;
  /// Whether a page has shown that the file's CTR label is true.
  mutable std::atomic<bool> ctr_confirmed{false};
  /// Whether a page in parquet-java's v2 layout has been read.
  mutable std::atomic<bool> saw_plain_levels{false};
};

struct EncryptedChunk {
  ChunkPlace place;
  bool has_dictionary = false;
  bool is_compressed = true;
  SharedSecret key;
  Span pages;
  Span offset_index;
  /// See core/parquet/statistics.hpp.
  bool hides_signed_bounds = false;
};

/// Decrypts the modules of one column chunk. In the plain view each page keeps its offset and total size: the lengths,
/// nonces and tags become padding in its header. So the offset index is right as it is stored.
class ChunkReader {
 public:
  struct Position {
    uint64_t offset;
    /// The number of data pages before it.
    size_t ordinal;
  };

  ChunkReader(const FileCipher& file, const EncryptedChunk& chunk, Window& window)
      : file_(file), chunk_(chunk), window_(window), gcm_(*chunk.key) {}

  /// Fills `request` with the pages from `first` on.
  void ReadPages(Position first, const Request& request);
  /// Decrypts it and drops it, which shows the layout of v2 pages in `FileCipher::saw_plain_levels`.
  void ReadFirstDataPage();
  /// The offset of every data page: from the offset index, or else by walking the headers.
  std::vector<uint64_t> DataPageOffsets();
  std::string ReadIndex(Span span, ModuleType type);
  /// The header, padded as a page header is, and the bitset. `span` may be longer than they are.
  std::string ReadBloomFilter(Span span);

  uint64_t BytesDecrypted() const { return decrypted_; }

 private:
  struct Page {
    thrift::Struct header;
    bool is_dictionary = false;
    uint16_t ordinal = 0;
    Span body;

    Position Next() const { return {body.end, ordinal + (is_dictionary ? 0U : 1U)}; }
  };

  Bytes ModuleAt(uint64_t offset, uint64_t end, uint64_t largest);
  std::string Open(Bytes module, ModuleType type, const char* what);
  Page ReadHeader(Position at);
  void DecryptBody(const Page& page, char* out);
  bool DecryptModule(const Page& page, Bytes module, char* out);

  const FileCipher& file_;
  const EncryptedChunk& chunk_;
  Window& window_;
  Gcm gcm_;
  std::optional<Aes> ctr_;
  uint64_t decrypted_ = 0;
};

}  // namespace duckseal::parquet

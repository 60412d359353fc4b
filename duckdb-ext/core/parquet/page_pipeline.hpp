#pragma once

#include <deque>
#include <future>
#include <vector>

#include "core/base/io.hpp"
#include "core/parquet/format.hpp"
#include "core/parquet/module.hpp"
#include "core/parquet/schema.hpp"

namespace duckseal::parquet {

/// A column chunk on its way into an encrypted file.
struct OutgoingChunk {
  struct Moved {
    uint64_t from;
    Span to;
  };

  ChunkPlace place;
  const Leaf* leaf = nullptr;
  const Secret* key = nullptr;
  int64_t codec = 0;

  // Known once its pages are written.
  Span pages;
  bool has_dictionary = false;
  uint64_t uncompressed_size = 0;
  std::vector<Moved> data_pages;
};

/// Encrypts pages in batches on several threads, and writes them in order. It holds a few batches at most.
class PagePipeline {
 public:
  /// `offset` is how much `out` has received so far. With one thread, all work is done by the caller.
  PagePipeline(ByteSink& out, uint64_t offset, std::string file_aad, unsigned threads)
      : out_(out), offset_(offset), file_aad_(std::move(file_aad)), threads_(threads) {}

  /// Reads the plain pages in `span`. `chunk` must stay in place until `Finish`.
  void AddChunk(ByteSource& plain, Span span, OutgoingChunk& chunk);
  /// Returns the offset after the last page.
  uint64_t Finish();

 private:
  struct Page {
    OutgoingChunk* chunk;
    uint64_t from;
    uint16_t ordinal;
    thrift::Struct header;
    std::string body;
    uint64_t header_size = 0;
  };

  struct Batch {
    std::vector<Page> pages;
    std::string sealed;
  };

  Batch Seal(std::vector<Page> pages) const;
  void Submit();
  void WriteOldest();

  ByteSink& out_;
  uint64_t offset_;
  std::string file_aad_;
  unsigned threads_;
  std::vector<Page> filling_;
  uint64_t filled_ = 0;
  std::deque<std::future<Batch>> running_;
};

}  // namespace duckseal::parquet

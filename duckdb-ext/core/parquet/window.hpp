#pragma once

#include <algorithm>

#include "core/base/buffer.hpp"
#include "core/base/io.hpp"

namespace duckseal::parquet {

/// Serves forward-moving reads of a file from few, large host reads. In an enclave each one is an exit.
class Window {
 public:
  /// Reads ahead up to `horizon`, and beyond it only what is asked for.
  Window(ByteSource& file, uint64_t horizon) : file_(file), horizon_(std::min(horizon, file.Size())) {}

  /// The result is valid until the next call.
  Bytes Get(uint64_t offset, uint64_t size) {
    if (!Holds(offset, size)) Fill(offset, size);
    return {buffer_.Data() + (offset - start_), size};
  }

  void CopyTo(char* out, uint64_t size, uint64_t offset) {
    const uint64_t held = Holds(offset, 0) ? std::min(size, end_ - offset) : 0;
    if (held > 0) Get(offset, held).copy(out, held);
    if (held < size) file_.Read(out + held, size - held, offset + held);
  }

 private:
  static constexpr uint64_t kReadAhead = uint64_t{4} << 20U;

  bool Holds(uint64_t offset, uint64_t size) const { return offset >= start_ && offset + size <= end_; }

  void Fill(uint64_t offset, uint64_t size) {
    if (offset + size > file_.Size()) throw Damaged("a length points past the end of the file");
    const uint64_t end = std::max(offset + size, std::min(horizon_, offset + kReadAhead));
    const uint64_t kept = Holds(offset, 0) ? end_ - offset : 0;
    const char* old = kept > 0 ? buffer_.Data() + (offset - start_) : nullptr;
    Buffer previous;
    if (end - offset > buffer_.Capacity()) {
      previous = Buffer(end - offset);
      std::swap(previous, buffer_);
    }
    if (kept > 0) std::memmove(buffer_.Data(), old, kept);
    start_ = end_ = offset;
    file_.Read(buffer_.Data() + kept, end - offset - kept, offset + kept);
    end_ = end;
  }

  ByteSource& file_;
  uint64_t horizon_;
  Buffer buffer_;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
};

}  // namespace duckseal::parquet

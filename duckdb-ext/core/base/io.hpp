#pragma once

#include <cstdint>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal {

struct Span {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t Size() const { return end - start; }
  bool Empty() const { return start == end; }
};

/// Bytes that can be read at any offset. A read is whole, or it throws.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t Size() const = 0;
  virtual void Read(char* out, uint64_t size, uint64_t offset) = 0;

  /// Checks the range before allocating for it.
  std::string ReadString(uint64_t size, uint64_t offset) {
    if (offset > Size() || size > Size() - offset) throw Damaged("a length points past the end of the file");
    std::string out(size, '\0');
    Read(out.data(), size, offset);
    return out;
  }
};

class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void Write(Bytes bytes) = 0;
};

}  // namespace duckseal

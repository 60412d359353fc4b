#pragma once

#include <string>

#include "core/base/io.hpp"
#include "core/keys/key_set.hpp"

namespace duckseal::fuzz {

class MemoryFile final : public ByteSource, public ByteSink {
 public:
  explicit MemoryFile(Bytes initial = {}) : bytes_(initial) {}

  uint64_t Size() const override { return bytes_.size(); }
  void Read(char* out, uint64_t size, uint64_t offset) override { Slice(bytes_, offset, size).copy(out, size); }
  void Write(Bytes more) override { bytes_ += more; }

 private:
  std::string bytes_;
};

/// The key that fuzz/seeds.py encrypts with.
inline KeySet TestKeys() {
  KeySet keys;
  keys.keys["k"] = Share(Secret(Bytes("0123456789abcdef")));
  return keys;
}

inline Bytes Input(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

}  // namespace duckseal::fuzz

#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace duckseal {

using Bytes = std::string_view;

/// Unlike `substr`, refuses a range that does not fit.
inline Bytes Slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw Damaged("a length points outside its structure");
  }
  return bytes.substr(offset, size);
}

/// Parquet is little-endian, and so is every CPU with SGX.
template <class Integer>
Integer Load(Bytes bytes, uint64_t offset = 0) {
  Integer value{};
  std::memcpy(&value, Slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

template <class Integer>
void Append(std::string& out, Integer value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Integer>
void AppendBigEndian(std::string& out, Integer value) {
  const uint64_t swapped = __builtin_bswap64(static_cast<uint64_t>(value));
  out.append(reinterpret_cast<const char*>(&swapped) + sizeof swapped - sizeof value, sizeof value);
}

template <class Integer>
Integer LoadBigEndian(Bytes bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : Slice(bytes, 0, sizeof(Integer))) value = value << 8U | byte;
  return static_cast<Integer>(value);
}

/// For what is hashed: with its length before it, no field runs into the next.
inline void AppendField(std::string& out, Bytes field) {
  Append(out, field.size());
  out += field;
}

inline const unsigned char* Unsigned(const char* bytes) { return reinterpret_cast<const unsigned char*>(bytes); }
inline unsigned char* Unsigned(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

}  // namespace duckseal

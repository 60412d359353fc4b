#pragma once

#include <array>

#include "core/base/bytes.hpp"

namespace duckseal::parquet {

/// The CRC-32 of gzip, which page headers may carry. It finds accidents, not forgery.
inline uint32_t Crc32(Bytes bytes) {
  static const auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; byte++) {
      uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xedb88320U : 0);
        table[byte] = crc;
      }
    }
    return tables;
  }();
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = Load<uint64_t>(bytes) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; i++) crc ^= kTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const unsigned char byte : bytes) crc = (crc >> 8U) ^ kTables[0][(crc ^ byte) & 0xffU];
  return ~crc;
}

}  // namespace duckseal::parquet

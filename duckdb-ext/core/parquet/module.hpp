#pragma once

// A module is Parquet's unit of encryption: a 4-byte length, a nonce, the ciphertext and, with GCM, a tag.

#include <string>

#include "core/crypto/aes.hpp"

namespace duckseal::parquet {

enum class ModuleType : uint8_t {
  kFooter,
  kColumnMetaData,
  kDataPage,
  kDictionaryPage,
  kDataPageHeader,
  kDictionaryPageHeader,
  kColumnIndex,
  kOffsetIndex,
  kBloomFilterHeader,
  kBloomFilterBitset,
};

constexpr size_t kLengthSize = 4;
constexpr size_t kGcmModuleOverhead = kLengthSize + Gcm::kOverhead;
constexpr size_t kCtrModuleOverhead = kLengthSize + kNonceSize;

/// `file_aad` is the AAD prefix followed by the file's id.
inline std::string FooterAad(Bytes file_aad) { return std::string(file_aad) + static_cast<char>(ModuleType::kFooter); }

/// A column chunk's place in its file, which the AAD of each of its modules repeats.
struct ChunkPlace {
  uint16_t row_group = 0;
  uint16_t column = 0;

  std::string Aad(Bytes file_aad, ModuleType type, uint16_t page = 0) const {
    std::string aad = std::string(file_aad) + static_cast<char>(type);
    Append(aad, row_group);
    Append(aad, column);
    if (type == ModuleType::kDataPage || type == ModuleType::kDataPageHeader) Append(aad, page);
    return aad;
  }
};

/// Whether `bytes` are exactly one module.
inline bool IsModule(Bytes bytes) {
  return bytes.size() >= kLengthSize && Load<uint32_t>(bytes) == bytes.size() - kLengthSize;
}

inline std::optional<std::string> OpenModule(Gcm& gcm, Bytes module, Bytes aad) {
  return IsModule(module) ? gcm.Open(module.substr(kLengthSize), aad) : std::nullopt;
}

inline void AppendModule(std::string& out, Gcm& gcm, Bytes plain, Bytes aad) {
  if (plain.size() > INT32_MAX - kGcmModuleOverhead) throw Error("a page is too large to encrypt; write smaller pages");
  Append(out, static_cast<uint32_t>(plain.size() + Gcm::kOverhead));
  const size_t start = out.size();
  out.resize(start + plain.size() + Gcm::kOverhead);
  gcm.Seal(plain, aad, out.data() + start);
}

}  // namespace duckseal::parquet

#pragma once

#include <openssl/evp.h>

#include <optional>
#include <string>

#include "core/crypto/openssl.hpp"

namespace duckseal {

constexpr size_t kNonceSize = 12;
constexpr size_t kTagSize = 16;

inline bool IsAesKeySize(size_t size) { return size == 16 || size == 24 || size == 32; }

/// AES with one key, for any number of messages in turn. Not for use by two threads at once.
class Aes {
 public:
  enum class Mode { kGcm, kCtr };
  enum class Direction { kDecrypt, kEncrypt };

  Aes(Mode mode, Bytes key);

  void Begin(Direction direction, Bytes iv, Bytes aad = {});
  /// `out` may equal `in.data()`, but not overlap it otherwise.
  void Update(Bytes in, char* out);
  /// Ends a GCM encryption.
  void WriteTag(char* tag, size_t size = kTagSize);
  /// Ends a GCM decryption.
  [[nodiscard]] bool VerifyTag(Bytes tag);

 private:
  Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context_;
  size_t iv_size_;
};

/// Whole AES-GCM messages in the layout that Parquet uses for modules and wrapped keys: nonce, ciphertext, tag.
class Gcm {
 public:
  static constexpr size_t kOverhead = kNonceSize + kTagSize;

  explicit Gcm(const Secret& key) : aes_(Aes::Mode::kGcm, key.Reveal()) {}

  /// Writes `plain.size() + kOverhead` bytes, with a random nonce.
  void Seal(Bytes plain, Bytes aad, char* out);
  std::string Seal(Bytes plain, Bytes aad);

  /// Writes `sealed.size() - kOverhead` bytes. If the tag is wrong they are wiped again.
  [[nodiscard]] bool Open(Bytes sealed, Bytes aad, char* out);
  std::optional<std::string> Open(Bytes sealed, Bytes aad);

  /// The tag that sealing `plain` under `nonce` gives: Parquet's signature of a plaintext footer.
  std::string Tag(Bytes nonce, Bytes plain, Bytes aad);

 private:
  Aes aes_;
};

}  // namespace duckseal

#include "core/crypto/aes.hpp"

#include <algorithm>
#include <array>

namespace duckseal {
namespace {

/// Fetched once: OpenSSL 3 otherwise looks the cipher up under a global lock for every context.
const EVP_CIPHER* Cipher(Aes::Mode mode, size_t key_size) {
  static const auto kCiphers = [] {
    std::array<const EVP_CIPHER*, 6> ciphers{};
    size_t count = 0;
    for (const char* name :
         {"AES-128-GCM", "AES-192-GCM", "AES-256-GCM", "AES-128-CTR", "AES-192-CTR", "AES-256-CTR"}) {
      ciphers[count] = EVP_CIPHER_fetch(nullptr, name, nullptr);
      Check(ciphers[count++] != nullptr, "find AES");
    }
    return ciphers;
  }();
  if (!IsAesKeySize(key_size)) throw Error("an AES key has 128, 192 or 256 bits");
  return kCiphers[(mode == Aes::Mode::kGcm ? 0 : 3) + (key_size - 16) / 8];
}

}  // namespace

Aes::Aes(Mode mode, Bytes key) : context_(EVP_CIPHER_CTX_new()), iv_size_(mode == Mode::kGcm ? kNonceSize : 16) {
  Check(context_ != nullptr, "make a cipher context");
  Check(EVP_CipherInit_ex2(context_.get(), Cipher(mode, key.size()), Unsigned(key.data()), nullptr, 1, nullptr),
        "set a key");
}

void Aes::Begin(Direction direction, Bytes iv, Bytes aad) {
  if (iv.size() != iv_size_) {  // DuckDB's first encrypted database format has 16-byte GCM nonces.
    Check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_IVLEN, static_cast<int>(iv.size()), nullptr),
          "set a nonce length");
    iv_size_ = iv.size();
  }
  const int encrypt = direction == Direction::kEncrypt ? 1 : 0;
  Check(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, Unsigned(iv.data()), encrypt, nullptr), "set a nonce");
  Update(aad, nullptr);
}

void Aes::Update(Bytes in, char* out) {
  constexpr size_t kLargestCall = size_t{1} << 30U;
  for (size_t done = 0; done < in.size(); done += kLargestCall) {
    const int size = static_cast<int>(std::min(kLargestCall, in.size() - done));
    int written = 0;
    Check(EVP_CipherUpdate(context_.get(), out != nullptr ? Unsigned(out + done) : nullptr, &written,
                           Unsigned(in.data() + done), size),
          "run AES");
  }
}

void Aes::WriteTag(char* tag, size_t size) {
  int written = 0;
  Check(EVP_CipherFinal_ex(context_.get(), Unsigned(tag), &written), "finish AES-GCM");
  Check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, static_cast<int>(size), tag), "make a tag");
}

bool Aes::VerifyTag(Bytes tag) {
  std::array<char, kTagSize> copy{};
  const size_t size = tag.copy(copy.data(), copy.size());
  Check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, static_cast<int>(size), copy.data()), "set a tag");
  int written = 0;
  return EVP_CipherFinal_ex(context_.get(), Unsigned(copy.data()), &written) == 1;
}

void Gcm::Seal(Bytes plain, Bytes aad, char* out) {
  FillRandom(out, kNonceSize);
  aes_.Begin(Aes::Direction::kEncrypt, {out, kNonceSize}, aad);
  aes_.Update(plain, out + kNonceSize);
  aes_.WriteTag(out + kNonceSize + plain.size());
}

std::string Gcm::Seal(Bytes plain, Bytes aad) {
  std::string out(plain.size() + kOverhead, '\0');
  Seal(plain, aad, out.data());
  return out;
}

bool Gcm::Open(Bytes sealed, Bytes aad, char* out) {
  if (sealed.size() < kOverhead) return false;
  const size_t size = sealed.size() - kOverhead;
  aes_.Begin(Aes::Direction::kDecrypt, sealed.substr(0, kNonceSize), aad);
  aes_.Update(sealed.substr(kNonceSize, size), out);
  if (aes_.VerifyTag(sealed.substr(kNonceSize + size))) return true;
  OPENSSL_cleanse(out, size);
  return false;
}

std::optional<std::string> Gcm::Open(Bytes sealed, Bytes aad) {
  std::string out(std::max(sealed.size(), kOverhead) - kOverhead, '\0');
  if (!Open(sealed, aad, out.data())) return std::nullopt;
  return out;
}

std::string Gcm::Tag(Bytes nonce, Bytes plain, Bytes aad) {
  std::string discarded(plain.size(), '\0');
  std::string tag(kTagSize, '\0');
  aes_.Begin(Aes::Direction::kEncrypt, nonce, aad);
  aes_.Update(plain, discarded.data());
  aes_.WriteTag(tag.data());
  return tag;
}

}  // namespace duckseal

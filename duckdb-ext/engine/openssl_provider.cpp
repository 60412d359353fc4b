#include "engine/openssl_provider.hpp"

#include <openssl/hmac.h>

#include <optional>

#include "core/crypto/aes.hpp"
#include "engine/errors.hpp"

namespace duckseal {
namespace {

using duckdb::const_data_ptr_t;
using duckdb::CryptoHashFunction;
using duckdb::data_ptr_t;
using duckdb::idx_t;

Bytes View(const_data_ptr_t data, idx_t size) { return {reinterpret_cast<const char*>(data), size}; }
char* Chars(data_ptr_t data) { return reinterpret_cast<char*>(data); }

class CipherState final : public duckdb::EncryptionState {
 public:
  CipherState(duckdb::unique_ptr<duckdb::EncryptionStateMetadata> settings, std::shared_ptr<Counters> counters)
      : EncryptionState(std::move(settings)), counters_(std::move(counters)) {}

  void InitializeEncryption(duckdb::EncryptionNonce& nonce, const_data_ptr_t key, const_data_ptr_t aad,
                            idx_t aad_size) override {
    Begin(Aes::Direction::kEncrypt, nonce, key, View(aad, aad_size));
  }

  void InitializeDecryption(duckdb::EncryptionNonce& nonce, const_data_ptr_t key, const_data_ptr_t aad,
                            idx_t aad_size) override {
    Begin(Aes::Direction::kDecrypt, nonce, key, View(aad, aad_size));
  }

  size_t Process(const_data_ptr_t in, idx_t size, data_ptr_t out, idx_t room) override {
    if (!aes_ || room < size) ThrowToEngine("Invalid Input", "The cipher was used out of turn");
    aes_->Update(View(in, size), Chars(out));
    processed_ += size;
    return size;
  }

  size_t Finalize(data_ptr_t /*out*/, idx_t /*room*/, data_ptr_t tag, idx_t tag_size) override {
    if (direction_ == Aes::Direction::kDecrypt) counters_->bytes_decrypted += processed_;
    if (!aes_ || !IsGcm()) return 0;
    if (direction_ == Aes::Direction::kEncrypt) {
      aes_->WriteTag(Chars(tag), tag_size);
    } else if (!aes_->VerifyTag(View(tag, tag_size))) {
      ThrowToEngine("Invalid Input", "The AES tag differs: the key is wrong or the data were altered");
    }
    return 0;
  }

  void GenerateRandomData(data_ptr_t data, idx_t size) override { FillRandom(Chars(data), size); }

 private:
  bool IsGcm() const { return GetCipher() == duckdb::EncryptionTypes::GCM; }

  void Begin(Aes::Direction direction, duckdb::EncryptionNonce& nonce, const_data_ptr_t key, Bytes aad) {
    if (!IsGcm() && GetCipher() != duckdb::EncryptionTypes::CTR) {
      ThrowToEngine("Not implemented", "duckseal supports the ciphers GCM and CTR");
    }
    aes_.emplace(IsGcm() ? Aes::Mode::kGcm : Aes::Mode::kCtr, View(key, metadata->GetKeyLen()));
    aes_->Begin(direction, View(nonce.data(), nonce.total_size()), IsGcm() ? aad : Bytes());
    direction_ = direction;
    processed_ = 0;
  }

  std::shared_ptr<Counters> counters_;
  std::optional<Aes> aes_;
  Aes::Direction direction_ = Aes::Direction::kEncrypt;
  uint64_t processed_ = 0;
};

/// Null where OpenSSL's configuration forbids the hash; DuckDB then uses its built-in one.
const EVP_MD* Digest(CryptoHashFunction function) {
  static const EVP_MD* const kMd5 = EVP_MD_fetch(nullptr, "MD5", nullptr);
  static const EVP_MD* const kSha1 = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return function == CryptoHashFunction::MD5 ? kMd5 : function == CryptoHashFunction::SHA1 ? kSha1 : kSha256;
}

class HashState final : public duckdb::CryptoHashState {
 public:
  explicit HashState(CryptoHashFunction kind) : CryptoHashState(kind), context_(EVP_MD_CTX_new()) {
    Check(context_ != nullptr, "make a hash context");
  }

  void Hash(const_data_ptr_t input, idx_t size, data_ptr_t output) override {
    Check(EVP_DigestInit_ex2(context_.get(), Digest(GetFunction()), nullptr), "hash");
    Check(EVP_DigestUpdate(context_.get(), input, size), "hash");
    Check(EVP_DigestFinal_ex(context_.get(), output, nullptr), "hash");
  }

 private:
  Owned<EVP_MD_CTX, EVP_MD_CTX_free> context_;
};

class Provider final : public duckdb::EncryptionUtil {
 public:
  explicit Provider(std::shared_ptr<Counters> counters) : counters_(std::move(counters)) {}

  duckdb::shared_ptr<duckdb::EncryptionState> CreateEncryptionState(
      duckdb::unique_ptr<duckdb::EncryptionStateMetadata> metadata) const override {
    return duckdb::make_shared_ptr<CipherState>(std::move(metadata), counters_);
  }

  bool SupportsHash(CryptoHashFunction function) const override { return Digest(function) != nullptr; }
  bool SupportsHmac(CryptoHashFunction function) const override { return SupportsHash(function); }

  duckdb::unique_ptr<duckdb::CryptoHashState> CreateHashState(CryptoHashFunction function) const override {
    return duckdb::make_uniq<HashState>(function);
  }

  void Hash(CryptoHashFunction function, const_data_ptr_t input, idx_t size, data_ptr_t output) const override {
    HashState(function).Hash(input, size, output);
  }

  void Hmac(CryptoHashFunction function, const_data_ptr_t key, idx_t key_size, const_data_ptr_t input, idx_t size,
            data_ptr_t output) const override {
    Check(HMAC(Digest(function), key, static_cast<int>(key_size), input, size, output, nullptr) != nullptr,
          "make an HMAC");
  }

 private:
  std::shared_ptr<Counters> counters_;
};

}  // namespace

duckdb::shared_ptr<duckdb::EncryptionUtil> MakeOpenSslProvider(std::shared_ptr<Counters> counters) {
  return duckdb::make_shared_ptr<Provider>(std::move(counters));
}

}  // namespace duckseal

#include "core/crypto/hmac.hpp"

#include <openssl/core_names.h>
#include <openssl/sha.h>

#include <array>

namespace duckseal {

Hmac::Hmac(const Secret& key) {
  const Owned<EVP_MAC, EVP_MAC_free> algorithm(EVP_MAC_fetch(nullptr, "HMAC", nullptr));
  Check(algorithm != nullptr, "find HMAC");
  context_.reset(EVP_MAC_CTX_new(algorithm.get()));
  Check(context_ != nullptr, "start an HMAC");
  std::string digest = "SHA256";
  const std::array settings = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                               OSSL_PARAM_construct_end()};
  Check(EVP_MAC_init(context_.get(), Unsigned(key.Reveal().data()), key.Size(), settings.data()), "start an HMAC");
}

Secret Hmac::Of(Bytes message) {
  Secret code(SHA256_DIGEST_LENGTH);
  size_t size = 0;
  Check(EVP_MAC_init(context_.get(), nullptr, 0, nullptr), "start an HMAC");
  Check(EVP_MAC_update(context_.get(), Unsigned(message.data()), message.size()), "make an HMAC");
  Check(EVP_MAC_final(context_.get(), Unsigned(code.Data()), &size, code.Size()), "make an HMAC");
  return code;
}

}  // namespace duckseal

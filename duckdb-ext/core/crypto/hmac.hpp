#pragma once

#include <openssl/evp.h>

#include "core/crypto/openssl.hpp"

namespace duckseal {

/// HMAC-SHA256 of any number of messages under one key. For one thread.
class Hmac {
 public:
  explicit Hmac(const Secret& key);

  Secret Of(Bytes message);

 private:
  Owned<EVP_MAC_CTX, EVP_MAC_CTX_free> context_;
};

}  // namespace duckseal

#pragma once

#include <openssl/ssl.h>

#include <mutex>
#include <string>

#include "server/attestation/instance_key.hpp"

namespace duckseal::server {

/// The owner's certificate for the instance's key. While there is one, a client gets it in place of the one with the
/// quote, unless it asks for that by name.
class IssuedCertificate {
 public:
  explicit IssuedCertificate(const attestation::InstanceKey& instance) : instance_(instance) {}

  /// Empty text removes it.
  void Set(const std::string& pem);
  std::string Pem() const;
  void OfferIn(SSL_CTX* context);

 private:
  static int Choose(SSL* connection, void* self);

  const attestation::InstanceKey& instance_;
  mutable std::mutex mutex_;
  std::string pem_;
  attestation::Certificate certificate_;
};

}  // namespace duckseal::server

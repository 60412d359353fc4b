#pragma once

#include <openssl/ssl.h>

#include <string>

#include "crypto/openssl.hpp"

namespace duckseal::server {

/// The server's TLS key, made at start-up and never stored, and its certificate in Gramine's RA-TLS format.
class Identity {
 public:
  /// Clients must present the owner's certificate, or one that it issued.
  explicit Identity(const std::string& owner_pem);

  SSL_CTX* Context() const { return context_.get(); }
  bool IsAttested() const { return is_attested_; }
  /// The fingerprint of the server's certificate, which names this run of the server.
  const std::string& Instance() const { return instance_; }
  const std::string& OwnerFingerprint() const { return owner_fingerprint_; }

 private:
  Owned<SSL_CTX, SSL_CTX_free> context_;
  bool is_attested_ = false;
  std::string instance_;
  std::string owner_fingerprint_;
};

/// The SHA-256 of a certificate, in hex.
std::string FingerprintOf(const X509* certificate);

}  // namespace duckseal::server

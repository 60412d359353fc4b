#pragma once

#include <openssl/x509.h>

#include <string>
#include <vector>

#include "core/crypto/openssl.hpp"
#include "server/attestation/attester.hpp"

namespace duckseal::attestation {

using Certificate = Owned<X509, X509_free>;

/// An instance's TLS key, which is never stored, and its certificate in Gramine's RA-TLS format.
struct InstanceKey {
  Owned<EVP_PKEY, EVP_PKEY_free> key;
  Certificate certificate;

  /// Without an attester, the certificate has no quote. It tells clients the `parties`, if there are any by name.
  static InstanceKey Generate(const Attester* attester, const std::vector<std::string>& parties);

  /// The key and the certificate as PEM, for the program that takes this one's place after a lock.
  Secret Export() const;
  static InstanceKey Import(Bytes pem);

  bool IsAttested() const;
  /// The fingerprint of the certificate, which names the instance.
  std::string Name() const;
};

Certificate ParseCertificate(Bytes pem);
/// The SHA-256 of a certificate, in hex.
std::string FingerprintOf(const X509* certificate);

}  // namespace duckseal::attestation

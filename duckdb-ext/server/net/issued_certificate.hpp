#pragma once

#include <openssl/ssl.h>

#include <mutex>
#include <string>

#include "server/attestation/instance_key.hpp"

namespace duckseal::server {

/// The owner's certificate for the instance's key. While there is one, a client gets it in place of the one with the
/// quote, unless it asks for that by name. Among several parties, a client gets a party's certificate by asking for a
/// host name that begins with the party's name and a dot.
class IssuedCertificate {
 public:
  IssuedCertificate(const attestation::InstanceKey& instance, const std::string& party)
      : instance_(instance), prefix_(party.empty() ? "" : party + ".") {}

  /// Empty text removes it.
  void Set(const std::string& pem);
  std::string Pem() const;
  /// During a handshake. Returns false if it was meant, and cannot be used.
  bool OfferIfMeant(SSL* connection) const;

 private:
  const attestation::InstanceKey& instance_;
  const std::string prefix_;
  mutable std::mutex mutex_;
  std::string pem_;
  attestation::Certificate certificate_;
};

}  // namespace duckseal::server

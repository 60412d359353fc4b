#pragma once

#include <optional>
#include <string>

#include "server/attestation/instance_key.hpp"
#include "server/net/socket.hpp"

namespace duckseal::server {

/// Someone whose certificate is a party's own, or goes back to it.
struct PartyMember {
  enum class Kind : uint8_t { kOwner, kAdmin, kAuditor, kUser };

  Kind kind = Kind::kUser;
  /// Its SHA-256.
  std::string certificate;
  /// For the audit log: "owner", or such as "admin NAME".
  std::string title;
};

/// The measured certificate of one party. It tells that party's people from all others, so that no party can take over
/// another's users by listing them in its policy.
class PartyCertificate {
 public:
  explicit PartyCertificate(Bytes pem);

  const std::string& Fingerprint() const { return fingerprint_; }
  /// `socket` has a certificate. The owner issues all kinds, and an administrator only users.
  std::optional<PartyMember> Recognise(const Socket& socket) const;

 private:
  const attestation::Certificate certificate_;
  const std::string fingerprint_;
  const Owned<X509_STORE, X509_STORE_free> store_;
};

}  // namespace duckseal::server

#include "server/net/issued_certificate.hpp"

#include "core/base/text.hpp"

namespace duckseal::server {
namespace {

constexpr std::string_view kAttestationName = "attestation.duckseal.invalid";
/// It has to fit into the pipe through which a lock passes on the server's state.
constexpr size_t kLargestCertificate = size_t{16} << 10U;

}  // namespace

void IssuedCertificate::Set(const std::string& pem) {
  if (pem.size() > kLargestCertificate) throw Error("the certificate is larger than 16 KiB. Give it fewer names");
  attestation::Certificate parsed = pem.empty() ? nullptr : attestation::ParseCertificate(pem);
  if (parsed && X509_check_private_key(parsed.get(), instance_.key.get()) != 1) {
    throw Error("the certificate is for another instance");
  }
  const std::lock_guard lock(mutex_);
  pem_ = pem;
  certificate_ = std::move(parsed);
}

std::string IssuedCertificate::Pem() const {
  const std::lock_guard lock(mutex_);
  return pem_;
}

bool IssuedCertificate::OfferIfMeant(SSL* connection) const {
  const char* asked = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
  const std::string name = Lower(asked != nullptr ? asked : "");
  const std::lock_guard lock(mutex_);
  if (!certificate_ || name == kAttestationName || !StartsWith(name, prefix_)) return true;
  return SSL_use_certificate(connection, certificate_.get()) == 1;
}

}  // namespace duckseal::server

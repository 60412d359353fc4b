#include "server/net/issued_certificate.hpp"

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

void IssuedCertificate::OfferIn(SSL_CTX* context) { SSL_CTX_set_cert_cb(context, Choose, this); }

int IssuedCertificate::Choose(SSL* connection, void* self) {
  const auto& issued = *static_cast<IssuedCertificate*>(self);
  const char* name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
  const std::lock_guard lock(issued.mutex_);
  if (!issued.certificate_ || (name != nullptr && name == kAttestationName)) return 1;
  return SSL_use_certificate(connection, issued.certificate_.get());
}

}  // namespace duckseal::server

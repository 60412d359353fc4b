#include "server/identity.hpp"

#include <openssl/x509v3.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "crypto/encoding.hpp"
#include "server/wire.hpp"

namespace duckseal::server {
namespace {

using Certificate = Owned<X509, X509_free>;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

/// Gramine writes both: its first format, whose OID holds a stray tag and length, and TCG DICE's tagged evidence.
constexpr const char* kQuoteOid = "0.6.9.42.840.113741.1337.6";
constexpr const char* kEvidenceOid = "2.23.133.5.4.9";

std::string ReadAll(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// Gramine's attestation files. Outside Gramine, a stand-in with a test root can be named; an enclave's environment is
/// measured, so no host can do that to one, and clients trust no root but Intel's unless they are told to.
class Attestation {
 public:
  Attestation() {
    const char* stand_in = std::getenv("DUCKSEAL_ATTESTATION_DIR");
    folder_ = stand_in != nullptr ? stand_in : "/dev/attestation";
  }

  bool IsAvailable() const { return ReadAll(folder_ + "/attestation_type") == "dcap"; }

  std::string Quote(std::string report_data) const {
    report_data.resize(64, '\0');
    std::ofstream request(folder_ + "/user_report_data", std::ios::binary | std::ios::in | std::ios::out);
    request << report_data;
    request.close();
    std::string quote = request ? ReadAll(folder_ + "/quote") : "";
    if (quote.empty() || quote.size() > UINT16_MAX)
      throw Error("no quote could be made. `duckseal doctor` checks aesmd");
    return quote;
  }

 private:
  std::string folder_;
};

void AddExtension(X509* certificate, const char* oid, Bytes value) {
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> name(OBJ_txt2obj(oid, 1));
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> data(ASN1_OCTET_STRING_new());
  Check(name && data && ASN1_OCTET_STRING_set(data.get(), Unsigned(value.data()), static_cast<int>(value.size())) == 1,
        "encode a quote");
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509_EXTENSION_create_by_OBJ(nullptr, name.get(), 0, data.get()));
  Check(extension && X509_add_ext(certificate, extension.get(), -1) == 1, "add a quote to the certificate");
}

void AddQuotes(X509* certificate, EVP_PKEY* key, const Attestation& attestation) {
  std::array<char, 256> der{};
  unsigned char* end = Unsigned(der.data());
  Check(i2d_PUBKEY(key, nullptr) <= static_cast<int>(der.size()) && i2d_PUBKEY(key, &end) > 0, "encode the public key");
  const std::string key_hash = Sha256(Bytes(der.data(), end - Unsigned(der.data())));
  AddExtension(certificate, kQuoteOid, attestation.Quote(key_hash));

  // CBOR: {"pubkey-hash": <<[1, hash]>>}, and then 60000([quote, claims]).
  const std::string claims = "\xa1\x6bpubkey-hash\x58\x24\x82\x01\x58\x20"s + key_hash;
  const std::string quote = attestation.Quote(Sha256(claims));
  std::string evidence = "\xd9\xea\x60\x82\x59";
  AppendBigEndian<uint16_t>(evidence, quote.size());
  AddExtension(certificate, kEvidenceOid, evidence + quote + '\x58' + static_cast<char>(claims.size()) + claims);
}

Certificate NewCertificate(EVP_PKEY* key) {
  Certificate certificate(X509_new());
  Check(certificate != nullptr, "make a certificate");
  X509* x509 = certificate.get();
  X509_NAME* name = X509_get_subject_name(x509);
  // The host controls the clock, so the dates say nothing. The key lives as long as the process.
  Check(X509_set_version(x509, X509_VERSION_3) == 1 && ASN1_INTEGER_set(X509_get_serialNumber(x509), 1) == 1 &&
            X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, Unsigned("RATLS"), -1, -1, 0) == 1 &&
            X509_set_issuer_name(x509, name) == 1 && X509_set_pubkey(x509, key) == 1 &&
            ASN1_TIME_set_string_X509(X509_getm_notBefore(x509), "20010101000000Z") == 1 &&
            ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), "99991231235959Z") == 1,
        "fill in the certificate");
  return certificate;
}

}  // namespace

std::string FingerprintOf(const X509* certificate) {
  std::string digest(32, '\0');
  Check(X509_digest(certificate, EVP_sha256(), Unsigned(digest.data()), nullptr), "hash a certificate");
  return Hex(digest);
}

Identity::Identity(const std::string& owner_pem) : context_(SSL_CTX_new(TLS_server_method())) {
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  Check(context_ && key, "make a TLS key");
  const Certificate certificate = NewCertificate(key.get());
  const Attestation attestation;
  is_attested_ = attestation.IsAvailable();
  if (is_attested_) AddQuotes(certificate.get(), key.get(), attestation);
  Check(X509_sign(certificate.get(), key.get(), EVP_sha256()), "sign the certificate");
  instance_ = FingerprintOf(certificate.get());

  const Owned<BIO, BIO_free> pem(BIO_new_mem_buf(owner_pem.data(), static_cast<int>(owner_pem.size())));
  const Certificate owner(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr));
  Check(owner != nullptr, "read the owner's certificate");
  owner_fingerprint_ = FingerprintOf(owner.get());

  SSL_CTX* context = context_.get();
  Check(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
            SSL_CTX_use_certificate(context, certificate.get()) == 1 &&
            SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_set_num_tickets(context, 0) == 1 &&
            X509_STORE_add_cert(SSL_CTX_get_cert_store(context), owner.get()) == 1 &&
            SSL_CTX_add_client_CA(context, owner.get()) == 1 &&
            X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_NO_CHECK_TIME) == 1,
        "set up TLS");
  // A client without a certificate gets through the handshake: to attest the server, or to cancel a query.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_read_ahead(context, 1);
}

}  // namespace duckseal::server

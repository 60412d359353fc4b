#include "server/attestation/instance_key.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::attestation {
namespace {

using Bio = Owned<BIO, BIO_free>;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

/// Gramine writes both: its first format, whose OID holds a stray tag and length, and TCG DICE's tagged evidence.
constexpr const char* kQuoteOid = "0.6.9.42.840.113741.1337.6";
constexpr const char* kEvidenceOid = "2.23.133.5.4.9";
/// CBOR tags: 60000 is registered for Intel's quotes, and the one for AMD's reports is our own.
constexpr Bytes kIntelTag = "\xd9\xea\x60";
constexpr Bytes kSnpTag = "\xda\x64\x73\x6e\x70";

Bio Reading(Bytes bytes) {
  Bio bio(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
  Check(bio != nullptr, "make a buffer");
  return bio;
}

void AddExtension(X509* certificate, const char* oid, Bytes value) {
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> name(OBJ_txt2obj(oid, 1));
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> data(ASN1_OCTET_STRING_new());
  Check(name && data && ASN1_OCTET_STRING_set(data.get(), Unsigned(value.data()), static_cast<int>(value.size())) == 1,
        "encode a quote");
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509_EXTENSION_create_by_OBJ(nullptr, name.get(), 0, data.get()));
  Check(extension && X509_add_ext(certificate, extension.get(), -1) == 1, "add a quote to the certificate");
}

void AddQuotes(X509* certificate, EVP_PKEY* key, const Attester& attester) {
  std::array<char, 256> der{};
  unsigned char* end = Unsigned(der.data());
  Check(i2d_PUBKEY(key, nullptr) <= static_cast<int>(der.size()) && i2d_PUBKEY(key, &end) > 0, "encode the public key");
  const std::string key_hash = Sha256(Bytes(der.data(), end - Unsigned(der.data())));
  const Attester::Hardware hardware = attester.ItsHardware();
  if (hardware == Attester::Hardware::kSgx) AddExtension(certificate, kQuoteOid, attester.Quote(key_hash));

  // CBOR: {"pubkey-hash": <<[1, hash]>>}, and then TAG([quote, claims]).
  const std::string claims = "\xa1\x6bpubkey-hash\x58\x24\x82\x01\x58\x20"s + key_hash;
  const std::string quote = attester.Quote(Sha256(claims));
  std::string evidence(hardware == Attester::Hardware::kSnp ? kSnpTag : kIntelTag);
  evidence += "\x82\x59";
  AppendBigEndian<uint16_t>(evidence, quote.size());
  AddExtension(certificate, kEvidenceOid, evidence + quote + '\x58' + static_cast<char>(claims.size()) + claims);
}

void AddParties(X509* certificate, const std::vector<std::string>& parties) {
  const std::string names = "DNS:" + Join(parties, ".duckseal.invalid,DNS:") + ".duckseal.invalid";
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_nconf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()));
  Check(extension && X509_add_ext(certificate, extension.get(), -1) == 1, "name the parties in the certificate");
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

Certificate ParseCertificate(Bytes pem) {
  Certificate certificate(PEM_read_bio_X509(Reading(pem).get(), nullptr, nullptr, nullptr));
  Check(certificate != nullptr, "read a certificate");
  return certificate;
}

InstanceKey InstanceKey::Generate(const Attester* attester, const std::vector<std::string>& parties) {
  InstanceKey made;
  made.key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  Check(made.key != nullptr, "make a TLS key");
  made.certificate = NewCertificate(made.key.get());
  if (!parties.empty()) AddParties(made.certificate.get(), parties);
  if (attester != nullptr) AddQuotes(made.certificate.get(), made.key.get(), *attester);
  Check(X509_sign(made.certificate.get(), made.key.get(), EVP_sha256()), "sign the certificate");
  return made;
}

Secret InstanceKey::Export() const {
  const Bio pem(BIO_new(BIO_s_secmem()));
  Check(pem && PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1 &&
            PEM_write_bio_X509(pem.get(), certificate.get()) == 1,
        "encode the TLS key");
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(pem.get(), &bytes));
  return Secret(Bytes(bytes, size));
}

InstanceKey InstanceKey::Import(Bytes pem) {
  InstanceKey imported;
  imported.key.reset(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, nullptr, nullptr));
  Check(imported.key != nullptr, "read the TLS key");
  imported.certificate = ParseCertificate(pem);
  return imported;
}

bool InstanceKey::IsAttested() const {
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> name(OBJ_txt2obj(kEvidenceOid, 1));
  return name && X509_get_ext_by_OBJ(certificate.get(), name.get(), -1) >= 0;
}

std::string InstanceKey::Name() const { return FingerprintOf(certificate.get()); }

}  // namespace duckseal::attestation

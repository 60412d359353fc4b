#include "server/net/party_certificate.hpp"

#include <openssl/err.h>

#include "core/base/text.hpp"

namespace duckseal::server {
namespace {

/// Empty if the subject has no such part.
std::string PartOfSubject(const X509* certificate, int part) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int place = X509_NAME_get_index_by_NID(subject, part, -1);
  if (place < 0) return "";
  const ASN1_STRING* text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, place));
  return Printable({reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), size_t(ASN1_STRING_length(text))});
}

}  // namespace

PartyCertificate::PartyCertificate(Bytes pem)
    : certificate_(attestation::ParseCertificate(pem)),
      fingerprint_(attestation::FingerprintOf(certificate_.get())),
      store_(X509_STORE_new()) {
  // The clock is the host's. Between the owner and a user there may be one administrator.
  Check(store_ && X509_STORE_add_cert(store_.get(), certificate_.get()) == 1 &&
            X509_STORE_set_flags(store_.get(), X509_V_FLAG_NO_CHECK_TIME) == 1 &&
            X509_STORE_set_depth(store_.get(), 1) == 1,
        "trust a party's certificate");
}

std::optional<PartyMember> PartyCertificate::Recognise(const Socket& socket) const {
  X509* const peer = socket.PeerCertificate();
  PartyMember member{PartyMember::Kind::kOwner, attestation::FingerprintOf(peer), "owner"};
  if (member.certificate == fingerprint_) return member;

  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  Check(check && X509_STORE_CTX_init(check.get(), store_.get(), peer, socket.PeerChain()) == 1, "check a certificate");
  if (X509_verify_cert(check.get()) != 1) {
    ERR_clear_error();
    return std::nullopt;
  }
  const bool is_from_owner = sk_X509_num(X509_STORE_CTX_get0_chain(check.get())) == 2;
  const std::string office = is_from_owner ? PartOfSubject(peer, NID_organizationalUnitName) : "";
  member.kind = office == "admin"     ? PartyMember::Kind::kAdmin
                : office == "auditor" ? PartyMember::Kind::kAuditor
                                      : PartyMember::Kind::kUser;
  member.title = office + " " + PartOfSubject(peer, NID_commonName);
  return member;
}

}  // namespace duckseal::server

#include "server/net/tls_context.hpp"

namespace duckseal::server {
namespace {

int ChooseProtocol(SSL* /*connection*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned int offered_size, void* /*argument*/) {
  constexpr Bytes kOurs = "\x0apostgresql";
  unsigned char* name = nullptr;
  const int outcome =
      SSL_select_next_proto(&name, chosen_size, Unsigned(kOurs.data()), kOurs.size(), offered, offered_size);
  *chosen = name;
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsContext MakeTlsContext(const attestation::InstanceKey& instance) {
  TlsContext made(SSL_CTX_new(TLS_server_method()));
  SSL_CTX* context = made.get();
  Check(context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
            SSL_CTX_use_certificate(context, instance.certificate.get()) == 1 &&
            SSL_CTX_use_PrivateKey(context, instance.key.get()) == 1 && SSL_CTX_set_num_tickets(context, 0) == 1,
        "set up TLS");
  // A client without a certificate gets through the handshake: to attest the server, or to cancel a query.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX* /*chain*/, void* /*argument*/) { return 1; }, nullptr);
  SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, nullptr);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_read_ahead(context, 1);
  // A write returns after each record, so that nothing more is encrypted for a connection that has been ended.
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
  return made;
}

}  // namespace duckseal::server

#pragma once

#include <openssl/ssl.h>
#include <poll.h>

#include <optional>
#include <string>

#include "core/crypto/openssl.hpp"

namespace duckseal::server {

/// Returns a listening socket that does not block.
int Listen(const std::string& host, uint16_t port);

/// One client's TCP connection, in plaintext at first and then in TLS.
///
/// One thread at a time may read or write. Those calls throw postgres::Disconnected when the peer is gone.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  /// Both return 0 if they have to be called again, after `Awaited` on a socket that does not block.
  size_t Receive(char* bytes, size_t size);
  size_t Send(Bytes bytes);
  /// The next byte of plaintext, which stays to be received. Nothing if it has to be called again.
  std::optional<char> Peek();
  /// Returns false if it has to be called again.
  bool AcceptTls(SSL_CTX* context);
  pollfd Awaited() const { return {descriptor_, awaited_, 0}; }
  void SetBlocking(bool blocks) const;

  bool HasTls() const { return tls_ != nullptr; }
  /// Whether the client asked for PostgreSQL's protocol in its TLS handshake.
  bool HasAgreedOnProtocol() const;
  /// Null unless the client has shown a certificate, and that it has its key. Anybody may have issued it.
  X509* PeerCertificate() const { return tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr; }
  /// The further certificates that it has sent with that.
  STACK_OF(X509) * PeerChain() const { return SSL_get_peer_cert_chain(tls_.get()); }

  /// Whether part of it may lie in the reserve for handshakes, which only the owner's connections may keep.
  bool IsInReserve() const { return is_in_reserve_; }
  void MarkInReserve() { is_in_reserve_ = true; }

  /// Sends a fatal error if the socket takes it at once.
  void SendFatal(const char* state, const char* message) noexcept;
  /// Tells the peer that nothing more will come.
  void Finish() noexcept;

  // Any thread may call these, to wake one that waits on the socket.
  void StopReading() const;
  void StopReadingAndWriting() const;

 private:
  size_t Progress(ssize_t result, int16_t direction);

  const int descriptor_;
  Owned<SSL, SSL_free> tls_;
  int16_t awaited_ = POLLIN;
  bool is_in_reserve_ = false;
};

}  // namespace duckseal::server

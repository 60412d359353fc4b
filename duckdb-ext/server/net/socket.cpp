#include "server/net/socket.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "server/pgwire/channel.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::server {
namespace {

int AtOnce(size_t size) { return static_cast<int>(std::min<size_t>(size, 1U << 20U)); }

}  // namespace

int Listen(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string service = std::to_string(port);
  if (getaddrinfo(host.c_str(), service.c_str(), &hints, &found) != 0) throw Error("`listen` is not an IP address");
  const Owned<addrinfo, freeaddrinfo> address(found);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0) {
    throw Error("cannot listen on " + host + ":" + service + ": " + std::generic_category().message(errno) +
                ". Stop what uses that port, or change `listen`");
  }
  return listener;
}

Socket::~Socket() {
  // Closing with unread input would reset the connection, and the client could lose our last error.
  std::array<char, 16384> unread{};
  for (int round = 0; round < 64; round++) {
    if (recv(descriptor_, unread.data(), unread.size(), MSG_DONTWAIT) <= 0) break;
  }
  close(descriptor_);
}

size_t Socket::Progress(ssize_t result, int16_t direction) {
  if (result > 0) return result;
  if (tls_) {
    const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) throw postgres::Disconnected{};
    awaited_ = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else {
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) throw postgres::Disconnected{};
    awaited_ = direction;
  }
  return 0;
}

size_t Socket::Receive(char* bytes, size_t size) {
  ERR_clear_error();
  return Progress(tls_ ? SSL_read(tls_.get(), bytes, AtOnce(size)) : recv(descriptor_, bytes, size, 0), POLLIN);
}

size_t Socket::Send(Bytes bytes) {
  ERR_clear_error();
  if (tls_) return Progress(SSL_write(tls_.get(), bytes.data(), AtOnce(bytes.size())), POLLOUT);
  return Progress(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
}

std::optional<char> Socket::Peek() {
  char byte = 0;
  return Progress(recv(descriptor_, &byte, 1, MSG_PEEK), POLLIN) > 0 ? std::optional(byte) : std::nullopt;
}

bool Socket::HasAgreedOnProtocol() const {
  const unsigned char* name = nullptr;
  unsigned int size = 0;
  SSL_get0_alpn_selected(tls_.get(), &name, &size);
  return size > 0;
}

bool Socket::AcceptTls(SSL_CTX* context) {
  if (!tls_) {
    tls_.reset(SSL_new(context));
    if (!tls_ || SSL_set_fd(tls_.get(), descriptor_) != 1) throw postgres::Disconnected{};
  }
  ERR_clear_error();
  return Progress(SSL_accept(tls_.get()), POLLIN) > 0;
}

void Socket::SetBlocking(bool blocks) const {
  if (fcntl(descriptor_, F_SETFL, blocks ? 0 : O_NONBLOCK) != 0) throw postgres::Disconnected{};
}

void Socket::SendFatal(const char* state, const char* message) noexcept {
  if (tls_ && SSL_is_init_finished(tls_.get()) != 1) return;
  try {
    std::string error;
    postgres::AppendError(error, "FATAL", state, message);
    SetBlocking(false);
    Send(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
  }
}

void Socket::Finish() noexcept {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
  shutdown(descriptor_, SHUT_WR);
}

void Socket::StopReading() const { shutdown(descriptor_, SHUT_RD); }

void Socket::StopReadingAndWriting() const { shutdown(descriptor_, SHUT_RDWR); }

}  // namespace duckseal::server

#include "server/link.hpp"

#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "server/identity.hpp"

namespace duckseal::server {
namespace {

constexpr size_t kLargestStartup = 10'000;
/// How long a client that is cancelled or told to go may keep a thread by not reading.
constexpr std::chrono::seconds kGrace{3};

}  // namespace

void Link::Finish() {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
  shutdown(socket_, SHUT_WR);
}

Link::~Link() {
  // Closing with unread input would reset the connection, and the client could lose our last error.
  std::array<char, 16384> unread{};
  for (int round = 0; round < 64 && recv(socket_, unread.data(), unread.size(), MSG_DONTWAIT) > 0;) round++;
  close(socket_);
}

void Link::ReadExactly(char* bytes, size_t size) {
  // Before TLS nothing is read ahead, so no plaintext can be slipped into the encrypted session.
  for (size_t done = 0; done < size;) {
    ERR_clear_error();
    errno = 0;
    const int wanted = static_cast<int>(size - done);
    const ssize_t count = tls_ ? SSL_read(tls_.get(), bytes + done, wanted) : recv(socket_, bytes + done, wanted, 0);
    if (count <= 0 && errno != EINTR) throw Disconnected{};
    if (count > 0) done += count;
  }
}

Startup Link::ReadStartup() {
  std::string bytes(4, '\0');
  ReadExactly(bytes.data(), bytes.size());
  const auto length = Reader(bytes).Take<uint32_t>();
  if (length < 8 || length > kLargestStartup) throw ProtocolViolation("this server speaks PostgreSQL's protocol");
  bytes.resize(length - 4);
  ReadExactly(bytes.data(), bytes.size());
  return Startup::Parse(bytes);
}

void Link::StartTls(SSL_CTX* context) {
  out += 'S';
  Flush();
  tls_.reset(SSL_new(context));
  if (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1 || SSL_accept(tls_.get()) != 1) throw Disconnected{};
}

std::string Link::PeerFingerprint() const {
  const X509* peer = tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr;
  return peer != nullptr && SSL_get_verify_result(tls_.get()) == X509_V_OK ? FingerprintOf(peer) : "";
}

Link::Frame Link::ReadFrame(size_t largest) {
  std::array<char, 5> header{};
  ReadExactly(header.data(), header.size());
  const auto length = Reader({header.data() + 1, 4}).Take<uint32_t>();
  if (length < 4) throw ProtocolViolation("a message is malformed");
  if (length - 4 > largest)
    throw ProtocolViolation("a message is larger than the limit of " + std::to_string(largest) + " bytes");
  Frame frame{header[0], Secret(length - 4)};
  ReadExactly(frame.body.Data(), frame.body.Size());
  if (Ending()) throw Disconnected{};
  return frame;
}

void Link::Flush() {
  constexpr size_t kLargestWrite = size_t{1} << 20U;
  for (size_t done = 0; done < out.size();) {
    ERR_clear_error();
    errno = 0;
    const int size = static_cast<int>(std::min(kLargestWrite, out.size() - done));
    const ssize_t count =
        tls_ ? SSL_write(tls_.get(), out.data() + done, size) : send(socket_, out.data() + done, size, MSG_NOSIGNAL);
    if (count <= 0 && errno != EINTR) {
      out.clear();
      throw Disconnected{};
    }
    if (count > 0) done += count;
  }
  out.clear();
  if (out.capacity() > kLargestWrite) out.shrink_to_fit();
}

void Link::EndAfter(Clock::duration time, Reason reason) {
  const std::lock_guard lock(mutex_);
  is_busy_ = false;
  cancelled_.reset();
  if (ending_) return;
  deadline_ = Clock::now() + time;
  at_deadline_ = reason;
}

void Link::BeginQuery(Clock::duration time) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_busy_, true) && !ending_) deadline_ = Clock::now() + time;
}

void Link::CheckCancelled() {
  const std::lock_guard lock(mutex_);
  if (ending_) throw Disconnected{};
  if (const auto reason = std::exchange(cancelled_, std::nullopt)) throw SqlError(reason->state, reason->message);
}

void Link::SetInterrupt(std::function<void()> interrupt) {
  const std::lock_guard lock(mutex_);
  interrupt_ = std::move(interrupt);
}

void Link::Cancel() {
  const std::lock_guard lock(mutex_);
  if (!is_busy_) return;
  cancelled_ = {"57014", "canceling statement due to user request"};
  if (interrupt_) interrupt_();
}

void Link::EndLocked(Reason reason) {
  if (ending_) return;
  ending_ = reason;
  deadline_ = Clock::now() + kGrace;
  if (interrupt_) interrupt_();
  shutdown(socket_, SHUT_RD);  // Wakes the connection's thread, which can still say why.
}

void Link::End(Reason reason) {
  const std::lock_guard lock(mutex_);
  EndLocked(reason);
}

void Link::EndIfIdle(Reason reason) {
  const std::lock_guard lock(mutex_);
  if (!is_busy_) EndLocked(reason);
}

void Link::Tick() {
  constexpr Reason kTimeout{"57014", "canceling statement because it ran longer than the server's query_seconds"};
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  // Again and again, since DuckDB forgets an interrupt that comes just before a query starts.
  if ((ending_ || cancelled_) && interrupt_) interrupt_();
  if (now < deadline_) return;
  if (ending_) {
    shutdown(socket_, SHUT_RDWR);
  } else if (!is_busy_) {
    EndLocked(at_deadline_);
  } else if (now > deadline_ + kGrace) {
    EndLocked(kTimeout);
  } else {
    cancelled_ = kTimeout;
  }
}

std::optional<Link::Reason> Link::Ending() const {
  const std::lock_guard lock(mutex_);
  return ending_;
}

}  // namespace duckseal::server

#include "core/gateway/connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace duckseal::gateway {

Connection::Connection() : descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (descriptor_ < 0) throw Failure("there is no socket for the gateway: " + std::generic_category().message(errno));
  const int on = 1;
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::~Connection() { close(descriptor_); }

void Connection::Connect(uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  if (errno != EINPROGRESS) throw Closed();
  Await(POLLOUT);  // A refusal shows at the first send.
}

void Connection::Send(Bytes bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(Progress(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size(), POLLOUT));
  }
}

void Connection::Receive(char* out, uint64_t size) {
  for (uint64_t done = 0; done < size;) {
    done += Progress(recv(descriptor_, out + done, size - done, 0), size - done, POLLIN);
  }
}

uint64_t Connection::Progress(ssize_t result, uint64_t size, int16_t direction) const {
  if (result > 0 && static_cast<uint64_t>(result) <= size) return result;
  if (result >= 0 || (errno != EAGAIN && errno != EINTR)) throw Closed();
  Await(direction);
  return 0;
}

void Connection::Await(int16_t direction) const {
  pollfd awaited{descriptor_, direction, 0};
  while (poll(&awaited, 1, static_cast<int>(TimeLeft().count())) <= 0) {
  }
}

std::chrono::milliseconds Connection::TimeLeft() const {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
  if (left.count() <= 0) throw Failure("the gateway did not answer in time. Try again, or ask the operator");
  return left;
}

}  // namespace duckseal::gateway

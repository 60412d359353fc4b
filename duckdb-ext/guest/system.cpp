#include "guest/system.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

namespace duckseal::guest {
namespace {

constexpr size_t kPieceSize = size_t{256} << 10U;

}  // namespace

void Require(bool worked, const std::string& action) {
  if (!worked) throw Error("cannot " + action + ": " + std::generic_category().message(errno));
}

bool Descriptor::WriteAll(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

std::string Descriptor::Read(size_t size) const {
  std::string bytes;
  for (ssize_t count = 1; count > 0 && bytes.size() < size;) {
    const size_t done = bytes.size();
    bytes.resize(done + std::min(size - done, kPieceSize));
    count = read(number_, bytes.data() + done, bytes.size() - done);
    bytes.resize(done + std::max<ssize_t>(count, 0));
  }
  return bytes;
}

std::optional<std::string> Descriptor::ReadLine(size_t longest) const {
  std::string line;
  for (char next = 0; line.size() <= longest && read(number_, &next, 1) == 1; line += next) {
    if (next == '\n') return line;
  }
  return std::nullopt;
}

std::string ReadFile(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path).Read(SIZE_MAX);
}

void WriteFile(const std::string& path, Bytes content) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "open " + path);
  Require(file.WriteAll(content), "write " + path);
}

std::pair<Descriptor, Descriptor> SocketPair() {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0], "make a socket"), Descriptor(ends[1], "make a socket")};
}

Descriptor Listen(uint32_t address, uint16_t port) {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  const sockaddr_in own{AF_INET, htons(port), {htonl(address)}, {}};
  Require(bind(listener.Number(), reinterpret_cast<const sockaddr*>(&own), sizeof own) == 0 &&
              listen(listener.Number(), SOMAXCONN) == 0,
          "listen on port " + std::to_string(port));
  return listener;
}

Descriptor Accept(const Descriptor& listener) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const int number = accept4(listener.Number(), nullptr, nullptr, SOCK_CLOEXEC);
    if (number < 0) continue;
    const int on = 1;
    setsockopt(number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return {number, "accept a connection"};
  }
}

void Relay(const Descriptor& first, const Descriptor& second) {
  std::array<pollfd, 2> ends{{{first.Number(), POLLIN, 0}, {second.Number(), POLLIN, 0}}};
  std::string piece(kPieceSize, '\0');
  while (poll(ends.data(), ends.size(), -1) > 0) {
    const bool is_from_first = ends[0].revents != 0;
    const ssize_t count = read((is_from_first ? first : second).Number(), piece.data(), piece.size());
    if (count <= 0 || !(is_from_first ? second : first).WriteAll(Bytes(piece).substr(0, count))) return;
  }
}

}  // namespace duckseal::guest

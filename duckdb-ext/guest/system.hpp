#pragma once

// What every part of a virtual machine's init needs of Linux.

#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include "core/base/bytes.hpp"

namespace duckseal::guest {

/// The server's user and group. It owns nothing but the spill folder.
constexpr unsigned kServerUser = 65534;

/// Throws an Error with the reason in `errno`.
void Require(bool worked, const std::string& action);

class Descriptor {
 public:
  Descriptor() = default;
  /// Takes the result of the call that was to make one.
  Descriptor(int number, const std::string& action) : number_(number) { Require(number >= 0, action); }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int Number() const { return number_; }
  /// False if the other end has gone.
  bool WriteAll(Bytes bytes) const;
  /// Less than `size` only if the other end has closed, failed or timed out.
  std::string Read(size_t size) const;
  /// Without its line break, and with no byte read beyond that. Nothing if it does not end within `longest`.
  std::optional<std::string> ReadLine(size_t longest) const;

 private:
  int number_ = -1;
};

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, Bytes content);
/// Two connected sockets.
std::pair<Descriptor, Descriptor> SocketPair();
/// `address` is IPv4, in the host's byte order.
Descriptor Listen(uint32_t address, uint16_t port);
/// Waits for one. It sends small messages at once.
Descriptor Accept(const Descriptor& listener);
/// Copies both ways, until one of the two closes.
void Relay(const Descriptor& first, const Descriptor& second);

}  // namespace duckseal::guest

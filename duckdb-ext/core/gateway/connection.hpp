#pragma once

#include <chrono>

#include "core/gateway/reply.hpp"

namespace duckseal::gateway {

/// The gateway has gone, as it does when its launcher starts it again.
class Closed : public Failure {
 public:
  Closed() : Failure("the gateway is not running, or ended its reply early. Try again, or ask the operator") {}
};

/// To a port on the loopback address: Gramine has no Unix sockets that reach the host. No call waits past the deadline.
class Connection final : public Stream {
 public:
  using Clock = std::chrono::steady_clock;

  Connection();
  ~Connection() override;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void SetDeadline(Clock::time_point deadline) { deadline_ = deadline; }
  void Connect(uint16_t port);
  void Send(Bytes bytes);
  void Receive(char* out, uint64_t size) override;

 private:
  /// Takes the result of a send or receive of at most `size` bytes, and returns how many it moved.
  uint64_t Progress(ssize_t result, uint64_t size, int16_t direction) const;
  void Await(int16_t direction) const;
  std::chrono::milliseconds TimeLeft() const;

  const int descriptor_;
  Clock::time_point deadline_;
};

}  // namespace duckseal::gateway

#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "server/net/socket.hpp"
#include "server/pgwire/channel.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::server {

/// Takes connections from `accept` through TLS to their startup message.
///
/// It does so on one thread and never waits for a client, so one that has not said who it is holds no thread, and a
/// crowd of those cannot keep the owner out. When the heap is full, handshakes draw on a reserve, and callers are
/// dropped to keep room in it.
class Handshakes {
 public:
  /// Takes the socket, or leaves it and throws SqlError to turn the client away.
  using Arrival = std::function<void(std::unique_ptr<Socket>&, const postgres::Startup&)>;

  Handshakes(int listener, SSL_CTX* context, Arrival arrival)
      : listener_(listener), context_(context), arrival_(std::move(arrival)) {}

  /// Waits for something to do, for at most `time`, and does it.
  void Work(std::chrono::milliseconds time);
  /// Closes the listener. Those who have already come in are still attended to.
  void StopListening();

 private:
  struct Caller {
    /// Null once the caller has been handed on or dropped.
    std::unique_ptr<Socket> socket;
    /// The IP address, as the host reports it.
    std::string origin;
    postgres::Clock::time_point deadline;
    bool has_spoken = false;
    bool began_with_tls = false;
    bool is_in_tls_handshake = false;
    bool has_asked_for_gss = false;
    /// What has come of the next startup message.
    std::string received;
  };

  bool Accept();
  void MakeRoomInReserve();
  bool DropOne(bool must_be_in_reserve);
  void Attend(Caller& caller);
  std::optional<postgres::Startup> Advance(Caller& caller);
  static std::optional<postgres::Startup> ReadStartup(Caller& caller);

  /// Negative once it is closed, and `poll` then passes it over.
  int listener_;
  SSL_CTX* const context_;
  const Arrival arrival_;
  /// The oldest first.
  std::list<Caller> callers_;
};

}  // namespace duckseal::server

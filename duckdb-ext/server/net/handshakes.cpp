#include "server/net/handshakes.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "allocators/allocation_guard.hpp"

namespace duckseal::server {
namespace {

using postgres::Clock;
using postgres::Startup;

constexpr size_t kMostCallers = 256;
/// Few, so that those who are already here make progress between two rounds of newcomers.
constexpr size_t kMostAcceptedAtOnce = 8;
constexpr size_t kLargestStartup = 10'000;
constexpr char kTlsHandshakeRecord = 0x16;
constexpr std::chrono::seconds kHandshakeTime{10};

std::string OriginOf(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET6) {
    const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
    return {reinterpret_cast<const char*>(&ip), sizeof ip};
  }
  const in_addr& ip = reinterpret_cast<const sockaddr_in&>(address).sin_addr;
  return {reinterpret_cast<const char*>(&ip), sizeof ip};
}

void TurnAway(std::unique_ptr<Socket>& socket, const char* state, const char* message) {
  if (!socket) return;
  socket->SendFatal(state, message);
  socket->Finish();
  socket.reset();
}

uint64_t DrawsOnReserve() { return allocation_guard::ReserveUsage().draws; }

}  // namespace

void Handshakes::Work(std::chrono::milliseconds time) {
  std::vector<pollfd> awaited;
  awaited.reserve(callers_.size() + 1);
  for (const Caller& caller : callers_) awaited.push_back(caller.socket->Awaited());
  awaited.push_back({listener_, POLLIN, 0});
  const int ready = poll(awaited.data(), awaited.size(), static_cast<int>(time.count()));
  allocation_guard::TendAddressSpace();
  if (ready < 0) return;

  const auto now = Clock::now();
  auto event = awaited.begin();
  for (Caller& caller : callers_) {
    if ((event++)->revents != 0) Attend(caller);
    if (caller.socket && now > caller.deadline) TurnAway(caller.socket, "08006", "the handshake took too long");
  }
  callers_.remove_if([](const Caller& caller) { return !caller.socket; });
  if (awaited.back().revents == 0) return;
  for (size_t count = 0; count < kMostAcceptedAtOnce; count++) {
    if (!Accept()) break;
  }
}

void Handshakes::StopListening() { close(std::exchange(listener_, -1)); }

bool Handshakes::Accept() {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  const int descriptor = accept4(listener_, reinterpret_cast<sockaddr*>(&address), &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (descriptor < 0) return false;
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const uint64_t draws = DrawsOnReserve();
  Caller caller;
  caller.socket = std::make_unique<Socket>(descriptor);
  caller.origin = OriginOf(address);
  caller.deadline = Clock::now() + kHandshakeTime;
  if (callers_.size() >= kMostCallers) DropOne(false);
  callers_.remove_if([](const Caller& other) { return !other.socket; });
  callers_.push_back(std::move(caller));
  if (DrawsOnReserve() != draws) callers_.back().socket->MarkInReserve();
  return true;
}

void Handshakes::MakeRoomInReserve() {
  while (allocation_guard::ReserveUsage().is_low) {
    if (!DropOne(true)) return;
  }
}

/// Drops the oldest caller from the address that has the most. Returns false if there is none.
bool Handshakes::DropOne(bool must_be_in_reserve) {
  const auto may_go = [&](const Caller& caller) {
    return caller.socket && (!must_be_in_reserve || caller.socket->IsInReserve());
  };
  // Counted without allocating, since this is how memory is won back.
  Caller* chosen = nullptr;
  ptrdiff_t most = 0;
  for (auto caller = callers_.begin(); caller != callers_.end(); ++caller) {
    if (!may_go(*caller) || (chosen != nullptr && caller->origin == chosen->origin)) continue;
    const auto is_alike = [&](const Caller& other) { return may_go(other) && other.origin == caller->origin; };
    const ptrdiff_t count = std::count_if(caller, callers_.end(), is_alike);
    if (count > most) std::tie(chosen, most) = std::pair(&*caller, count);
  }
  if (chosen == nullptr) return false;
  TurnAway(chosen->socket, "53300", "too many connections from your address have not finished their handshake");
  return true;
}

void Handshakes::Attend(Caller& caller) {
  MakeRoomInReserve();
  if (!caller.socket) return;
  try {
    const uint64_t draws = DrawsOnReserve();
    const std::optional<Startup> startup = Advance(caller);
    if (DrawsOnReserve() != draws) caller.socket->MarkInReserve();
    if (!startup) return;
    arrival_(caller.socket, *startup);
    if (caller.socket) caller.socket->Finish();
  } catch (const SqlError& error) {
    TurnAway(caller.socket, error.state, error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has gone, or there is no memory to tell it anything
  }
  caller.socket.reset();
}

std::optional<Startup> Handshakes::Advance(Caller& caller) {
  Socket& socket = *caller.socket;
  if (!caller.has_spoken) {
    const std::optional<char> first = socket.Peek();
    if (!first) return std::nullopt;
    caller.has_spoken = true;
    caller.is_in_tls_handshake = caller.began_with_tls = *first == kTlsHandshakeRecord;
  }
  for (;;) {
    if (caller.is_in_tls_handshake && !socket.AcceptTls(context_)) return std::nullopt;
    // Without that, a client of another protocol could be steered here.
    if (caller.began_with_tls && !socket.HasAgreedOnProtocol()) {
      throw postgres::ProtocolViolation("a connection that begins with TLS has to name \"postgresql\" with ALPN");
    }
    caller.is_in_tls_handshake = false;
    std::optional<Startup> startup = ReadStartup(caller);
    if (!startup || socket.HasTls()) return startup;
    // The socket is new, so it has room for the one byte of either answer.
    if (startup->kind == Startup::Kind::kTls) {
      socket.Send("S");
      caller.is_in_tls_handshake = true;
    } else if (startup->kind == Startup::Kind::kGssEncryption && !caller.has_asked_for_gss) {
      socket.Send("N");
      caller.has_asked_for_gss = true;
    } else {
      return startup;
    }
  }
}

/// Reads nothing beyond the message, so no plaintext can be slipped into the encrypted session.
std::optional<Startup> Handshakes::ReadStartup(Caller& caller) {
  constexpr size_t kLengthSize = sizeof(uint32_t);
  std::string& received = caller.received;
  for (;;) {
    size_t wanted = kLengthSize;
    if (received.size() >= kLengthSize) {
      wanted = LoadBigEndian<uint32_t>(received);
      if (wanted < 2 * kLengthSize || wanted > kLargestStartup) {
        throw postgres::ProtocolViolation("this server speaks PostgreSQL's protocol");
      }
      if (received.size() == wanted) return Startup::Parse(std::exchange(received, {}).substr(kLengthSize));
    }
    std::string more(wanted - received.size(), '\0');
    const size_t count = caller.socket->Receive(more.data(), more.size());
    if (count == 0) return std::nullopt;
    received.append(more, 0, count);
  }
}

}  // namespace duckseal::server

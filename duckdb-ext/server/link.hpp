#pragma once

#include <openssl/ssl.h>

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "crypto/openssl.hpp"
#include "server/wire.hpp"

namespace duckseal::server {

using Clock = std::chrono::steady_clock;

/// The peer is gone, or has been told to go.
struct Disconnected {};

/// One client's socket. Its own thread reads and writes; any thread may cancel its query or end it.
class Link {
 public:
  struct Frame {
    char type;
    /// It may hold keys.
    Secret body;
  };

  /// Why a query was cancelled, or a connection ended.
  struct Reason {
    const char* state;
    const char* message;
  };

  explicit Link(int socket) : socket_(socket) {}
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  Startup ReadStartup();
  void StartTls(SSL_CTX* context);
  /// Of a certificate that the owner issued, or empty.
  std::string PeerFingerprint() const;
  Frame ReadFrame(size_t largest);

  /// Messages gather here until `Flush`.
  std::string out;
  void Flush();
  /// Tells the peer that nothing more will come.
  void Finish();

  /// Ends the connection unless another deadline is set first.
  void EndAfter(Clock::duration time, Reason reason);
  /// Marks a query as running. It is cancelled when its time is up.
  void BeginQuery(Clock::duration time);
  /// Throws if the running query was cancelled, or the connection is to end.
  void CheckCancelled();
  void SetInterrupt(std::function<void()> interrupt);

  // For other threads.
  void Cancel();
  void End(Reason reason);
  void EndIfIdle(Reason reason);
  /// Acts on deadlines. The watchdog calls it several times a second.
  void Tick();
  std::optional<Reason> Ending() const;

 private:
  void ReadExactly(char* bytes, size_t size);
  void EndLocked(Reason reason);

  int socket_;
  Owned<SSL, SSL_free> tls_;

  mutable std::mutex mutex_;
  std::function<void()> interrupt_;
  Clock::time_point deadline_ = Clock::time_point::max();
  Reason at_deadline_{};
  bool is_busy_ = false;
  std::optional<Reason> cancelled_;
  std::optional<Reason> ending_;
};

}  // namespace duckseal::server

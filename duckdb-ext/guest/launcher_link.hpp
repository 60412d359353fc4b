#pragma once

// The guest opens no connection. `duckseal run` connects to it, takes the server's output, and connects again whenever
// the guest needs the gateway. All that it sends is the host's word. docs/reference/formats.md has the protocol.

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "guest/system.hpp"

namespace duckseal::guest {

/// What the host decides about one run of the server.
struct Greeting {
  /// In seconds since 1970.
  int64_t time = 0;
  std::string ticket;
  bool passes_cancels = false;
  /// Whether the host makes reports where there is no hardware. No client accepts those but under a test root.
  bool has_stand_in = false;
};

class LauncherLink {
 public:
  /// It listens for as long as the guest runs.
  LauncherLink();

  /// Waits for a launcher. Until `Detach`, any other is turned away.
  Greeting Attach();
  void Detach();

  /// Sends a line, if there is a launcher.
  void Tell(const std::string& line);
  /// Another thread calls `stop` whenever the launcher asks the server to stop, and a last time once it has gone.
  void OnRequest(std::function<void(bool has_launcher)> stop);
  /// A new connection to the launcher's "gateway" or "stand-in". Nothing if it makes none in time.
  std::optional<Descriptor> Dial(const std::string& target);

 private:
  void Admit(Descriptor connection);
  std::shared_ptr<const Descriptor> Control();

  const Descriptor listener_;
  std::mutex mutex_;
  std::condition_variable has_news_;
  size_t strangers_ = 0;
  std::shared_ptr<const Descriptor> control_;
  Greeting greeting_;
  /// By the random tokens that were sent to the launcher, so that nobody else can pose as the gateway.
  std::map<std::string, std::optional<Descriptor>> dialled_;
  /// Keeps lines whole.
  std::mutex sending_;
};

}  // namespace duckseal::guest

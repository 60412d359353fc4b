#pragma once

#include <cstdlib>
#include <list>
#include <memory>

#include "core/base/host_log.hpp"
#include "core/crypto/encoding.hpp"
#include "server/net/socket.hpp"
#include "server/pgwire/channel.hpp"

namespace duckseal::server {

/// A load balancer sends a cancel request to any replica. One that does not know the key has its launcher tell the
/// others. The key only stops queries, which the host can do anyway.
class CancelRelay {
 public:
  /// May take the socket: a client that sees it close takes the request for done, and sends its next query.
  void PassOn(std::unique_ptr<Socket>& socket, Bytes cancel_key) {
    if (!has_launcher_ || waiting_.size() >= kMostWaiting) return;
    LogToHost("pass on the cancel request " + Hex(cancel_key));
    if (socket->IsInReserve()) return;
    waiting_.push_back({std::move(socket), postgres::Clock::now() + kTimeToArrive});
  }

  void Tick() {
    for (; !waiting_.empty() && waiting_.front().until < postgres::Clock::now(); waiting_.pop_front()) {
      waiting_.front().socket->Finish();
    }
  }

 private:
  static constexpr size_t kMostWaiting = 256;
  static constexpr std::chrono::milliseconds kTimeToArrive{250};

  struct Waiting {
    std::unique_ptr<Socket> socket;
    postgres::Clock::time_point until;
  };

  const bool has_launcher_ = std::getenv("DUCKSEAL_PASSES_CANCELS") != nullptr;
  std::list<Waiting> waiting_;
};

}  // namespace duckseal::server

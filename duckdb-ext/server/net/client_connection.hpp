#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "server/custody/login.hpp"
#include "server/net/socket.hpp"
#include "server/pgwire/channel.hpp"

namespace duckseal::server {

/// A connection that has a thread. That thread reads and writes; any other may cancel its query or end it.
///
/// Ending does not depend on that thread, which may be deep in a function that never looks for an interrupt. Nothing
/// more is sent from the moment of `End`, and the watchdog says why and closes the connection if the thread does not.
class ClientConnection final : public postgres::Channel, public custody::Interruptible {
 public:
  using Clock = postgres::Clock;

  explicit ClientConnection(std::unique_ptr<Socket> socket) : socket_(std::move(socket)) {}

  /// Runs `conversation`, tells the client of the error that ended it, if any, and hangs up.
  void Serve(const std::function<void()>& conversation) noexcept;
  /// Hangs up at once, without waiting for the client.
  void Refuse(const SqlError& error);

  Frame ReadFrame(size_t largest) override;
  void Flush() override;
  void EndAfter(Clock::duration time, StopReason reason) override;
  void BeginQuery(Clock::duration time) override;
  void LimitStatement(Clock::duration time) override;
  void CheckCancelled() override;
  void SetInterrupt(std::function<void()> interrupt) override;

  void CancelQuery() override;
  void End(StopReason reason) override;
  void EndIfIdle(StopReason reason);
  /// Acts on deadlines. The watchdog calls it several times a second.
  void Tick();
  /// Whether the watchdog has closed the connection under its thread.
  bool IsCutOff() const;

 private:
  void ReadExactly(char* bytes, size_t size);
  void RequireOpen() const;
  void ReviewMemory();
  void EndLocked(StopReason reason);
  void HangUp(const std::optional<StopReason>& reason);

  /// Guards the socket's reading and writing. It comes before `mutex_`.
  std::mutex io_mutex_;
  const std::unique_ptr<Socket> socket_;
  /// False while a message is half sent, and once the last one has gone.
  bool may_send_ = true;
  /// What is still to come of a large CopyData message.
  size_t unread_copy_data_ = 0;
  /// How often the thread had drawn on its reserve of memory when the last message began.
  uint64_t draws_ = 0;

  mutable std::mutex mutex_;
  std::function<void()> interrupt_;
  Clock::time_point deadline_ = Clock::time_point::max();
  Clock::time_point statement_deadline_ = Clock::time_point::max();
  StopReason at_deadline_{};
  bool is_busy_ = false;
  bool is_cut_off_ = false;
  std::optional<StopReason> cancelled_;
  std::optional<StopReason> ending_;
};

}  // namespace duckseal::server

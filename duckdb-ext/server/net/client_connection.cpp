#include "server/net/client_connection.hpp"

#include <array>

#include "allocators/allocation_guard.hpp"
#include "engine/machine.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::server {
namespace {

using postgres::Disconnected;

/// How long a query that is out of time may take to stop before its connection is ended.
constexpr std::chrono::seconds kTimeToStop{2};
/// How long the thread of an ended connection has to say why.
constexpr std::chrono::milliseconds kTimeToHangUp{500};
constexpr StopReason kTimeout{"57014", "canceling statement because it ran longer than the server's query_seconds"};
constexpr StopReason kStatementTimeout{"57014", "canceling statement due to statement timeout"};
constexpr StopReason kNoMemory{"53200", "the server could not go on with this connection; it may be short of memory"};

}  // namespace

void ClientConnection::Serve(const std::function<void()>& conversation) noexcept {
  std::optional<StopReason> reason;
  draws_ = allocation_guard::ReserveUsage().draws;
  allocation_guard::RenewAllowance();
  try {
    try {
      socket_->SetBlocking(true);
      conversation();
    } catch (const SqlError& error) {
      postgres::AppendError(out, "FATAL", error.state, error.what());
    }
    Flush();
  } catch (const Disconnected&) {
    const std::lock_guard lock(mutex_);
    reason = ending_;
  } catch (...) {
    reason = kNoMemory;
  }
  const std::lock_guard io(io_mutex_);
  HangUp(reason);
}

void ClientConnection::Refuse(const SqlError& error) {
  const std::lock_guard io(io_mutex_);
  HangUp(StopReason{error.state, error.what()});
}

void ClientConnection::HangUp(const std::optional<StopReason>& reason) {
  if (!std::exchange(may_send_, false)) return;
  if (reason) socket_->SendFatal(reason->state, reason->message);
  socket_->Finish();
}

void ClientConnection::RequireOpen() const {
  const std::lock_guard lock(mutex_);
  if (ending_) throw Disconnected{};
}

void ClientConnection::ReadExactly(char* bytes, size_t size) {
  const Machine::Stalled waiting;
  const std::lock_guard io(io_mutex_);
  for (size_t done = 0; done < size;) {
    RequireOpen();
    done += socket_->Receive(bytes + done, size - done);
  }
}

/// The analysts' reserve lets statements fail safely. Message by message, connections could come to keep all of it.
void ClientConnection::ReviewMemory() {
  const allocation_guard::ReserveState usage = allocation_guard::ReserveUsage();
  const bool has_drawn = std::exchange(draws_, usage.draws) != usage.draws;
  if (has_drawn && usage.is_low) End(kNoMemory);
  allocation_guard::RenewAllowance();
}

ClientConnection::Frame ClientConnection::ReadFrame(size_t largest) {
  constexpr char kCopyData = 'd';
  ReviewMemory();
  std::array<char, 5> header{kCopyData};
  size_t size = unread_copy_data_;
  if (size == 0) {
    ReadExactly(header.data(), header.size());
    const auto length = LoadBigEndian<uint32_t>({header.data() + 1, 4});
    if (length < 4) throw postgres::ProtocolViolation("a message is malformed");
    size = length - 4;
  }
  if (size > largest && header[0] != kCopyData) {
    throw postgres::ProtocolViolation("a message is larger than the limit of " + std::to_string(largest) + " bytes");
  }
  Frame frame{header[0], Secret(std::min(size, largest))};
  unread_copy_data_ = size - frame.body.Size();
  ReadExactly(frame.body.Data(), frame.body.Size());
  RequireOpen();
  return frame;
}

void ClientConnection::Flush() {
  constexpr size_t kLargestKeptBuffer = size_t{1} << 20U;
  const Machine::Stalled waiting;
  const std::lock_guard io(io_mutex_);
  for (Bytes unsent = out; !unsent.empty();) {
    RequireOpen();
    may_send_ = false;
    unsent.remove_prefix(socket_->Send(unsent));
    may_send_ = unsent.empty();
  }
  out.clear();
  if (out.capacity() > kLargestKeptBuffer) out.shrink_to_fit();
}

void ClientConnection::EndAfter(Clock::duration time, StopReason reason) {
  const std::lock_guard lock(mutex_);
  is_busy_ = false;
  cancelled_.reset();
  if (ending_) return;
  deadline_ = Clock::now() + time;
  at_deadline_ = reason;
}

void ClientConnection::BeginQuery(Clock::duration time) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_busy_, true) && !ending_) deadline_ = Clock::now() + time;
}

void ClientConnection::LimitStatement(Clock::duration time) {
  const std::lock_guard lock(mutex_);
  statement_deadline_ = time.count() == 0 ? Clock::time_point::max() : Clock::now() + time;
  if (cancelled_ && cancelled_->message == kStatementTimeout.message) cancelled_.reset();
}

void ClientConnection::CheckCancelled() {
  const std::lock_guard lock(mutex_);
  if (ending_) throw Disconnected{};
  if (const auto reason = std::exchange(cancelled_, std::nullopt)) throw SqlError(reason->state, reason->message);
}

void ClientConnection::SetInterrupt(std::function<void()> interrupt) {
  const std::lock_guard lock(mutex_);
  interrupt_ = std::move(interrupt);
}

void ClientConnection::CancelQuery() {
  const std::lock_guard lock(mutex_);
  if (!is_busy_) return;
  cancelled_ = {"57014", "canceling statement due to user request"};
  if (interrupt_) interrupt_();
}

void ClientConnection::EndLocked(StopReason reason) {
  if (ending_) return;
  ending_ = reason;
  deadline_ = Clock::now() + kTimeToHangUp;
  if (interrupt_) interrupt_();
  socket_->StopReading();
}

void ClientConnection::End(StopReason reason) {
  const std::lock_guard lock(mutex_);
  EndLocked(reason);
}

void ClientConnection::EndIfIdle(StopReason reason) {
  const std::lock_guard lock(mutex_);
  if (!is_busy_) EndLocked(reason);
}

void ClientConnection::Tick() {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  if (now >= statement_deadline_) {
    cancelled_ = kStatementTimeout;
    statement_deadline_ = Clock::time_point::max();
  }
  // Again and again, since DuckDB forgets an interrupt that comes just before a query starts.
  if ((ending_ || cancelled_) && interrupt_) interrupt_();
  if (now < deadline_ || is_cut_off_) return;
  if (ending_) {
    // If the thread has the socket, it waits for a client that does not read.
    if (const std::unique_lock io(io_mutex_, std::try_to_lock); io) HangUp(ending_);
    socket_->StopReadingAndWriting();
    is_cut_off_ = true;
  } else if (!is_busy_) {
    EndLocked(at_deadline_);
  } else if (now > deadline_ + kTimeToStop) {
    EndLocked(kTimeout);
  } else {
    cancelled_ = kTimeout;
  }
}

bool ClientConnection::IsCutOff() const {
  const std::lock_guard lock(mutex_);
  return is_cut_off_;
}

}  // namespace duckseal::server

#include "server/owner_handler.hpp"

#include <unistd.h>

#include <thread>

#include "allocators/allocation_guard.hpp"
#include "core/base/host_log.hpp"
#include "core/keys/packed_keys.hpp"
#include "server/dialect/backend.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::server {
namespace {

using custody::OwnerAnswer;

/// A service that has been silent for this long has lost its connection.
constexpr std::chrono::seconds kLongestWatchPause{10};

/// Waits for half a second at most. The steps are counted, since the clock may stand still.
template <class Condition>
void WaitBriefly(const Condition& is_over) {
  for (int step = 0; step < 50 && !is_over(); step++) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

OwnerAnswer Outcome(const char* outcome, std::vector<std::string> warnings = {}) {
  OwnerAnswer answer;
  answer.outcome = outcome;
  answer.warnings = std::move(warnings);
  return answer;
}

}  // namespace

void OwnerHandler::RequireNotRemoved(const PartyMember& member) const {
  if (member.kind == PartyMember::Kind::kOwner || !custodian_.HasRemoved(member.certificate)) return;
  throw SqlError("42501", "the data owner has removed you");
}

void OwnerHandler::Admit(const PartyMember& member) {
  RequireNotRemoved(member);
  if (member.kind == PartyMember::Kind::kAuditor && has_auditor_.exchange(true)) {
    throw SqlError("53300", "another auditor is reading the log. Try again in a moment");
  }
}

void OwnerHandler::Serve(ClientConnection& client, const PartyMember& member, const std::string& version) {
  open_connections_++;
  Caller caller{client, member, std::nullopt, false, false, ""};
  client.Serve([&] {
    for (;;) {
      try {
        AnswerNext(caller, version);
      } catch (const postgres::ProtocolViolation&) {
        throw;
      } catch (const SqlError& error) {
        RequireNotRemoved(member);  // That ends the connection, which would otherwise keep a thread.
        postgres::AppendError(client.out, "ERROR", error.state, error.what());
        client.Flush();
      }
    }
  });
  EndWatch(caller);
  if (member.kind == PartyMember::Kind::kAuditor) has_auditor_ = false;
  open_connections_--;
}

bool OwnerHandler::HasOtherService(const Caller& caller) {
  const std::lock_guard lock(watch_mutex_);
  return watch_.caller != nullptr && watch_.service != caller.service &&
         ClientConnection::Clock::now() < watch_.last + kLongestWatchPause;
}

void OwnerHandler::BeginWatch(const Caller& caller) {
  const std::lock_guard lock(watch_mutex_);
  const auto now = ClientConnection::Clock::now();
  if (watch_.caller == nullptr || watch_.service == caller.service || now >= watch_.last + kLongestWatchPause) {
    watch_ = {&caller, caller.service, now};
  }
}

void OwnerHandler::EndWatch(const Caller& caller) {
  const std::lock_guard lock(watch_mutex_);
  if (watch_.caller == &caller) watch_.caller = nullptr;
}

void OwnerHandler::AnswerNext(Caller& caller, const std::string& version) {
  caller.client.EndAfter(std::chrono::minutes(1), {"08006", "the request took too long to arrive"});
  const ClientConnection::Frame frame = caller.client.ReadFrame(kLargestPackedKeys);
  RequireNotRemoved(caller.member);
  if (caller.member.kind == PartyMember::Kind::kAuditor && frame.type != 'G') {
    throw SqlError("42501", "an auditor can only read the log");
  }
  caller.client.BeginQuery(std::chrono::hours(24));  // Reading the footers of many files takes what it takes.
  using allocation_guard::Purpose;
  const allocation_guard::ScopedPurpose purpose(frame.type == 'U' ? Purpose::kUnlock : Purpose::kOwner);
  try {
    custody::OwnerRequest request = custody::ParseOwnerRequest(version, frame.type, frame.body.Reveal());
    Send(caller, std::visit([&](auto& each) { return Do(caller, std::move(each)); }, request));
  } catch (const SqlError&) {
    throw;
  } catch (const Error& error) {
    throw SqlError("55000", error.what());
  }
}

void OwnerHandler::Send(Caller& caller, OwnerAnswer answer) {
  const bool has_stopped = has_stopped_;       // First, so that the head of the log is the last one.
  while (custodian_.HasHandedOver()) pause();  // The connection breaks, and the request is made again.
  custody::Health health = custodian_.Report();
  health.is_draining = is_draining_;
  if (has_stopped) health.state = "stopped";
  health.has_other_service = HasOtherService(caller);
  if (clean_room_ != nullptr) clean_room_->Report(health);
  if (caller.member.kind == PartyMember::Kind::kAuditor) {
    answer.health.audit = health.audit;
  } else {
    answer.health = std::move(health);
  }
  postgres::Message(caller.client.out, 'C').AddBytes(answer.Body());
  caller.client.Flush();
}

/// Only the next program can tell the owner that this one has ended.
OwnerAnswer OwnerHandler::Do(Caller& caller, custody::LockRequest request) {
  try {
    OwnerAnswer answer =
        Outcome("locked", custodian_.Lock({{"by", caller.member.title}}, kBeingLocked, std::move(request.id)));
    if (clean_room_ != nullptr) clean_room_->DismissRecipients();
    LogToHost(custodian_.Title() + " locked the server");
    Send(caller, std::move(answer));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the keys go whether or not the owner hears of it
  }
  is_locked_ = true;
  for (;;) pause();
}

OwnerAnswer OwnerHandler::Do(Caller& /*caller*/, custody::StatusRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  const custody::ServedRoles& own = custodian_.ItsRoles();
  answer.resident = own.ResidentTables();
  answer.queries = postgres::Backend::RunningQueries([&](const custody::Login& login) { return own.Has(login); });
  answer.users = own.UserNames();
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& caller, custody::WatchRequest request) {
  caller.service = std::move(request.service);
  if (!caller.service.empty()) BeginWatch(caller);
  custody::Lease& lease = custodian_.ItsLease();
  // An owner who has let the last challenge go unanswered is not hurried again.
  const bool was_urged = caller.challenge && caller.was_low;
  const auto has_news = [&] {
    return has_stopped_ || (!was_urged && lease.IsRunningLow()) || !custodian_.ItsPermits().Unanswered().empty();
  };
  if (std::exchange(caller.has_watched, true)) WaitBriefly(has_news);
  caller.was_low = lease.IsRunningLow();
  caller.challenge = lease.NewChallenge();
  OwnerAnswer answer = Outcome("status");
  answer.challenge = caller.challenge->value;
  answer.calls = custodian_.ItsPermits().Unanswered();
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& /*caller*/, custody::RecordRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.record = custodian_.Notes().record;
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& caller, custody::TakeAwayRequest request) {
  std::vector<std::string> warnings =
      custodian_.Restrict(request.restriction, std::move(request.update), caller.member.title);
  if (clean_room_ != nullptr) clean_room_->DismissRecipients();
  return Outcome("restricted", std::move(warnings));
}

OwnerAnswer OwnerHandler::Do(Caller& /*caller*/, custody::CatalogRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.stored_catalog = custodian_.StoredCatalogDigest();
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& caller, custody::CancelRequest request) {
  if (!custodian_.Cancel(request.id, caller.member.title)) throw Error("no connection has that id. It may have ended");
  return Outcome("cancelled");
}

OwnerAnswer OwnerHandler::Do(Caller& caller, const custody::Renewal& renewal) {
  const auto challenge = std::exchange(caller.challenge, std::nullopt);
  if (!challenge || challenge->value != renewal.challenge) throw Error("that is not the latest challenge");
  certificate_.Set(renewal.certificate);
  custodian_.ItsLease().Renew(*challenge, renewal.terms);
  return Outcome("renewed");
}

OwnerAnswer OwnerHandler::Do(Caller& /*caller*/, custody::PermitAnswer permit) {
  custodian_.ItsPermits().Answer(permit.id, permit.verdict);
  return Outcome("status");
}

OwnerAnswer OwnerHandler::Do(Caller& caller, const custody::UnlockRequest& unlock) {
  if (!custodian_.ItsLease().Left()) throw Error("the server takes keys only under a lease");
  const custody::Health before = custodian_.Report();
  OwnerAnswer answer = Outcome("unlocked", custodian_.Unlock(unlock, caller.member.title));
  if (clean_room_ != nullptr) clean_room_->Reconcile();
  custodian_.Load();
  const custody::Revisions after = custodian_.Seen();
  if (std::string_view(before.state) == "locked" || !after.HasNumbersOf(before.seen)) {
    LogToHost(custodian_.Title() + " unlocked the server");
  }
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& /*caller*/, const custody::LogRequest& request) {
  const audit::LogFolder& folder = custodian_.AsSupervisor().log->Folder();
  OwnerAnswer answer = Outcome("log");
  if (request.file.empty()) {
    answer.log_files = folder.List();
  } else {
    answer.log_piece = folder.Read(request.file, request.offset);
  }
  return answer;
}

OwnerAnswer OwnerHandler::Do(Caller& caller, const custody::CommandNotice& notice) {
  return Outcome("noted", custodian_.LogCommand(notice.command, caller.member.title));
}

void OwnerHandler::AnnounceStop() {
  has_stopped_ = true;
  for (int round = 0; round < 4; round++) WaitBriefly([&] { return open_connections_ == 0; });
}

}  // namespace duckseal::server

#include "server/owner_desk.hpp"

#include <unistd.h>

#include <thread>

#include "allocators/allocation_guard.hpp"
#include "base/host_log.hpp"
#include "keys/key_file.hpp"
#include "postgres/backend.hpp"
#include "postgres/wire.hpp"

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

void OwnerDesk::Serve(Link& link, const std::string& version) {
  visitors_++;
  Visit visit{link, std::nullopt, false, false, ""};
  link.Serve([&] {
    for (;;) {
      try {
        AnswerNext(visit, version);
      } catch (const postgres::ProtocolViolation&) {
        throw;
      } catch (const SqlError& error) {
        postgres::AppendError(link.out, "ERROR", error.state, error.what());
        link.Flush();
      }
    }
  });
  EndWatch(visit);
  visitors_--;
}

bool OwnerDesk::HasOtherService(const Visit& visit) {
  const std::lock_guard lock(watch_mutex_);
  return watch_.visit != nullptr && watch_.service != visit.service &&
         Link::Clock::now() < watch_.last + kLongestWatchPause;
}

void OwnerDesk::BeginWatch(const Visit& visit) {
  const std::lock_guard lock(watch_mutex_);
  const auto now = Link::Clock::now();
  if (watch_.visit == nullptr || watch_.service == visit.service || now >= watch_.last + kLongestWatchPause) {
    watch_ = {&visit, visit.service, now};
  }
}

void OwnerDesk::EndWatch(const Visit& visit) {
  const std::lock_guard lock(watch_mutex_);
  if (watch_.visit == &visit) watch_.visit = nullptr;
}

void OwnerDesk::AnswerNext(Visit& visit, const std::string& version) {
  visit.link.EndAfter(std::chrono::minutes(1), {"08006", "the request took too long to arrive"});
  const Link::Frame frame = visit.link.ReadFrame(kLargestKeyFile);
  visit.link.BeginQuery(std::chrono::hours(24));  // Reading the footers of many files takes what it takes.
  using allocation_guard::Purpose;
  const allocation_guard::ScopedPurpose purpose(frame.type == 'U' ? Purpose::kUnlock : Purpose::kOwner);
  try {
    custody::OwnerRequest request = custody::ParseOwnerRequest(version, frame.type, frame.body.Reveal());
    Send(visit, std::visit([&](auto& each) { return Do(visit, std::move(each)); }, request));
  } catch (const SqlError&) {
    throw;
  } catch (const Error& error) {
    throw SqlError("55000", error.what());
  }
}

void OwnerDesk::Send(Visit& visit, OwnerAnswer answer) {
  const bool has_stopped = has_stopped_;  // First, so that the head of the log is the last one.
  answer.health = custodian_.Report();
  answer.health.is_draining = is_draining_;
  if (has_stopped) answer.health.state = "stopped";
  answer.health.has_other_service = HasOtherService(visit);
  postgres::Message(visit.link.out, 'C').AddBytes(answer.Body());
  visit.link.Flush();
}

/// Only the next program can tell the owner that this one has ended.
OwnerAnswer OwnerDesk::Do(Visit& visit, custody::LockRequest request) {
  try {
    OwnerAnswer answer = Outcome("locked", custodian_.Lock(custody::Custodian::Cause::kRequest, std::move(request.id)));
    LogToHost("the owner locked the server");
    Send(visit, std::move(answer));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the keys go whether or not the owner hears of it
  }
  is_locked_ = true;
  for (;;) pause();
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::StatusRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.resident = custodian_.ResidentTables();
  answer.queries = postgres::Backend::RunningQueries();
  answer.users = custodian_.UserNames();
  return answer;
}

OwnerAnswer OwnerDesk::Do(Visit& visit, custody::WatchRequest request) {
  visit.service = std::move(request.service);
  if (!visit.service.empty()) BeginWatch(visit);
  custody::Lease& lease = custodian_.ItsLease();
  // An owner who has let the last challenge go unanswered is not hurried again.
  const bool was_urged = visit.challenge && visit.was_low;
  const auto has_news = [&] {
    return has_stopped_ || (!was_urged && lease.IsRunningLow()) || !custodian_.ItsPermits().Unanswered().empty();
  };
  if (std::exchange(visit.has_watched, true)) WaitBriefly(has_news);
  visit.was_low = lease.IsRunningLow();
  visit.challenge = lease.NewChallenge();
  OwnerAnswer answer = Outcome("status");
  answer.challenge = visit.challenge->value;
  answer.calls = custodian_.ItsPermits().Unanswered();
  return answer;
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::RecordRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.record = custodian_.Notes().record;
  return answer;
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::TakeAwayRequest request) {
  return Outcome("restricted", custodian_.Restrict(request.restriction, std::move(request.update)));
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::CatalogRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.stored_catalog = custodian_.StoredCatalogDigest();
  return answer;
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::CancelRequest request) {
  if (!custodian_.CancelByOwner(request.id)) throw Error("no connection has that id. It may have ended");
  return Outcome("cancelled");
}

OwnerAnswer OwnerDesk::Do(Visit& visit, const custody::Renewal& renewal) {
  const auto challenge = std::exchange(visit.challenge, std::nullopt);
  if (!challenge || challenge->value != renewal.challenge) throw Error("that is not the latest challenge");
  certificate_.Set(renewal.certificate);
  custodian_.ItsLease().Renew(*challenge, renewal.terms);
  return Outcome("renewed");
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::PermitAnswer permit) {
  custodian_.ItsPermits().Answer(permit.id, permit.verdict);
  return Outcome("status");
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::Release release) {
  if (!custodian_.ItsLease().Left()) throw Error("the server takes keys only under a lease");
  const custody::Health before = custodian_.Report();
  OwnerAnswer answer = Outcome("unlocked", custodian_.Unlock(std::move(release)));
  const custody::Revisions after = custodian_.Seen();
  if (std::string_view(before.state) == "locked" || !after.HasNumbersOf(before.seen)) {
    LogToHost("the owner unlocked the server");
  }
  return answer;
}

void OwnerDesk::TakeLeave() {
  has_stopped_ = true;
  for (int round = 0; round < 4; round++) WaitBriefly([&] { return visitors_ == 0; });
}

}  // namespace duckseal::server

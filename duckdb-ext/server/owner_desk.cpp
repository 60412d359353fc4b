#include "server/owner_desk.hpp"

#include <unistd.h>

#include <thread>

#include "base/host_log.hpp"
#include "keys/key_file.hpp"
#include "postgres/backend.hpp"
#include "postgres/wire.hpp"

namespace duckseal::server {
namespace {

using custody::OwnerAnswer;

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
  link.Serve([&] {
    Visit visit{link, std::nullopt};
    if (version != custody::kLastingVersion) return AnswerNext(visit, version);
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
  visitors_--;
}

void OwnerDesk::AnswerNext(Visit& visit, const std::string& version) {
  visit.link.EndAfter(std::chrono::minutes(1), {"08006", "the request took too long to arrive"});
  const Link::Frame frame = visit.link.ReadFrame(kLargestKeyFile);
  visit.link.BeginQuery(std::chrono::hours(24));  // Reading the footers of many files takes what it takes.
  try {
    custody::OwnerRequest request = custody::ParseOwnerRequest(version, frame.type, frame.body.Reveal());
    Send(visit.link, std::visit([&](auto& each) { return Do(visit, std::move(each)); }, request));
  } catch (const Error& error) {
    throw SqlError("55000", error.what());
  }
}

void OwnerDesk::Send(Link& link, OwnerAnswer answer) {
  const bool has_stopped = has_stopped_;  // First, so that the head of the log is the last one.
  answer.health = custodian_.Report();
  answer.health.is_draining = is_draining_;
  if (has_stopped) answer.health.state = "stopped";
  postgres::Message(link.out, 'C').AddBytes(answer.Body());
  link.Flush();
}

/// The owner's connection stays open until the program ends, which is how the owner learns that it has.
OwnerAnswer OwnerDesk::Do(Visit& visit, custody::LockRequest /*request*/) {
  try {
    OwnerAnswer answer = Outcome("locked", custodian_.Lock(custody::Custodian::Cause::kRequest));
    LogToHost("the owner locked the server");
    Send(visit.link, std::move(answer));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the keys go whether or not the owner hears of it
  }
  is_locked_ = true;
  for (;;) pause();
}

OwnerAnswer OwnerDesk::Do(Visit& /*visit*/, custody::StatusRequest /*request*/) {
  OwnerAnswer answer = Outcome("status");
  answer.resident = custodian_.ResidentTables();
  answer.queries = postgres::Backend::RunningQueries();
  return answer;
}

OwnerAnswer OwnerDesk::Do(Visit& visit, custody::WatchRequest /*request*/) {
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
  if (!custodian_.ItsLease().Left()) certificate_.Set("");  // Nobody would renew one from before a lock.
  OwnerAnswer answer = Outcome("unlocked", custodian_.Unlock(std::move(release)));
  LogToHost("the owner unlocked the server");
  return answer;
}

void OwnerDesk::TakeLeave() {
  has_stopped_ = true;
  for (int round = 0; round < 4; round++) WaitBriefly([&] { return visitors_ == 0; });
}

}  // namespace duckseal::server

// How a party takes back what it has released. None of this waits for a key, a catalog, a load or the disk.

#include <algorithm>
#include <ctime>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "server/custody/custodian.hpp"

namespace duckseal::custody {
namespace {

/// The id of an administrator's or an auditor's right is this and their certificate's SHA-256. They need no policy to
/// get in, so no policy can tell the server what that id is.
constexpr std::string_view kStaffPrefix = "staff ";
/// They have to fit into the pipe through which a lock passes on the server's state.
constexpr size_t kMostUnloggedCommands = 32;

}  // namespace

std::string Custodian::NotRecorded(const std::string& problem) {
  return "its audit record could not be written (" + problem + "). No query runs until it has been";
}

void Custodian::DismissAfterChange(std::vector<std::string>& warnings) {
  const size_t running =
      roles_.Dismiss("terminating connection because the data owner changed your role, your data or your access");
  if (running == 0) return;
  warnings.push_back("the queries of " + std::to_string(running) +
                     " ended connection(s) have not stopped yet. They can send nothing, but keep a CPU busy and their "
                     "role's keys in memory. `duckseal owner lock` ends them");
}

/// Returns the agreements, administrators and auditors that it has affected.
std::vector<std::string> Custodian::NarrowRelease(const Restriction& restriction) {
  std::vector<std::string> affected;
  for (auto entry = release_.approvals.begin(); entry != release_.approvals.end();) {
    const bool goes = restriction.denied.count(entry->second->right) > 0;
    if (goes) affected.push_back("agreement " + entry->first);
    entry = goes ? release_.approvals.erase(entry) : std::next(entry);
  }
  for (const RightId& right : restriction.denied) {
    if (!StartsWith(right, kStaffPrefix)) continue;
    const std::string certificate = right.substr(kStaffPrefix.size());
    notes_.removed_staff.insert(certificate);
    if (const auto listed = release_.staff.extract(certificate)) affected.push_back(listed.mapped());
  }
  if (all_parties_.size() > 1) release_.restriction.Add(restriction);
  return affected;
}

bool Custodian::HasRemoved(const std::string& certificate) const {
  const std::lock_guard lock(mutex_);
  return notes_.removed_staff.count(certificate) > 0;
}

std::vector<std::string> Custodian::Restrict(const std::optional<Restriction>& restriction,
                                             std::optional<RecordUpdate> update, const std::string& by) {
  std::vector<std::string> warnings;
  std::unique_lock lock(mutex_);
  if (update && update->replaced_digest == Hex(Sha256(notes_.record))) notes_.record = std::move(update->record);
  if (!restriction) return warnings;
  notes_.restrictions++;
  std::vector<std::string> affected = roles_.Narrow(*restriction);
  for (std::string& other : NarrowRelease(*restriction)) affected.push_back(std::move(other));
  if (affected.empty()) return warnings;
  release_.is_narrowed = true;
  lock.unlock();
  DismissAfterChange(warnings);
  const audit::Fields record = {{"event", "restrict"}, {"affected", Join(affected, ", ")}, {"by", by}};
  if (const auto problem = audit_.RecordWhenPossible(record)) warnings.push_back(NotRecorded(*problem));
  return warnings;
}

std::vector<std::string> Custodian::LogCommand(const std::string& command, const std::string& by) {
  audit::Fields record = {{"event", "command"}, {"command", command}, {"by", by}};
  std::unique_lock lock(mutex_);
  if (state_ == State::kUnlocked) {
    lock.unlock();
    if (const auto problem = audit_.RecordWhenPossible(record)) return {NotRecorded(*problem)};
    return {};
  }
  if (notes_.unlogged_commands.size() >= kMostUnloggedCommands) {
    return {"its log will not name you for it, since it has had too many commands while it was locked"};
  }
  record["given_at"] = std::to_string(std::time(nullptr));
  notes_.unlogged_commands.push_back(std::move(record));
  return {};
}

std::vector<std::string> Custodian::Lock(audit::Fields cause, const char* why, std::string id) {
  std::unique_lock lock(mutex_);
  if (state_ == State::kHandedOver) return {};
  const bool was_unlocked = std::exchange(state_, State::kLockedForGood) == State::kUnlocked;
  notes_.restrictions++;
  if (!id.empty()) notes_.lock = std::move(id);
  roles_.Close();
  lock.unlock();
  roles_.Dismiss(why);
  if (!was_unlocked) return {};
  cause["event"] = "lock";
  if (const auto problem = audit_.RecordWhenPossible(cause)) return {NotRecorded(*problem)};
  return {};
}

std::optional<CarriedRelease> Custodian::HandOver() {
  const std::lock_guard lock(mutex_);
  if (state_ == State::kLockedForGood) return std::nullopt;
  const bool was_unlocked = std::exchange(state_, State::kHandedOver) == State::kUnlocked;
  roles_.Close();
  const auto now = Lease::Clock::now();
  std::optional<Lease::Terms> left = lease_.Left();
  if (!was_unlocked || !left || lease_.HasLapsed()) return std::nullopt;
  left->time -= std::chrono::seconds(1);  // It was rounded up.
  return CarriedRelease{std::move(release_.request),
                        std::move(release_.stored_catalog),
                        std::move(release_.restriction),
                        *left,
                        release_.clock.Now(),
                        now};
}

bool Custodian::HasHandedOver() const {
  const std::lock_guard lock(mutex_);
  return state_ == State::kHandedOver;
}

}  // namespace duckseal::custody

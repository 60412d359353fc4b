#include "server/pgwire/transaction.hpp"

#include <algorithm>

#include "core/base/host_clock.hpp"
#include "core/base/text.hpp"
#include "server/pgwire/temporary_tables.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kMostSavepoints = 256;
constexpr size_t kLongestName = 1024;

std::string ZoneOf(Backend& backend) {
  return backend.With([](Backend::State& state) { return state.settings.ZoneForDuckDb(); });
}

}  // namespace

Transaction::Transaction(Backend& backend, Portals& portals)
    : backend_(backend), portals_(portals), connection_(std::make_shared<EngineConnection>(backend)) {}

cxx::Connection& Transaction::MakeWay() {
  // The error waits for that portal's reader, and is not this statement's.
  if (portals_.MakeWayOn(*connection_) && status_ != 'E') ReviveTransaction(connection_->Handle());
  ChargeTasks(connection_->Handle(), backend_.ItsAccount().Own());
  connection_->MoveToZone(ZoneOf(backend_));
  return connection_->Get();
}

std::shared_ptr<EngineConnection> Transaction::SideConnection() {
  auto side = std::make_shared<EngineConnection>(backend_);
  side->MoveToZone(ZoneOf(backend_));
  if (const auto start = TransactionStart(connection_->Handle())) {  // So that now() agrees.
    Run(side->Get(), "BEGIN");
    SetTransactionStart(side->Handle(), *start);
  }
  return side;
}

void Transaction::Reconnect() {
  End(true);
  connection_ = std::make_shared<EngineConnection>(backend_);
  version_++;
  definitions_++;
}

void Transaction::BeginInEngine() {
  if (!is_open_) Run(MakeWay(), "BEGIN");
  is_open_ = true;
}

void Transaction::Begin() {
  if (IsInBlock()) return;
  BeginInEngine();
  status_ = 'T';
  backend_.With([](Backend::State& state) { state.activity.transaction_start = HostMicros(); });
}

void Transaction::DropFailedWrites() {
  const uint64_t saved = savepoints_.empty() ? 0 : savepoints_.back().writes;
  if (status_ == 'E' && writes_ > saved) BeginAgainInEngine();
}

void Transaction::BeginAgainInEngine() {
  const std::optional<int64_t> start = TransactionStart(connection_->Handle());
  if (start) Run(MakeWay(), "ROLLBACK");
  Run(MakeWay(), "BEGIN");
  if (start) SetTransactionStart(connection_->Handle(), *start);
}

void Transaction::CommitInEngine() {
  // Without a write, the last commit has left nothing to drop or delete.
  if (!has_action_on_commit_ || writes_ == 0) return Run(MakeWay(), "COMMIT");
  definitions_++;
  const bool is_any_left = ActOnCommit(MakeWay());
  Run(MakeWay(), "COMMIT");
  has_action_on_commit_ = is_any_left;
}

void Transaction::BeforeWrite() {
  BeginInEngine();
  writes_++;
  version_++;
}

bool Transaction::End(bool commits) {
  commits = commits && status_ != 'E';
  portals_.CloseUnlessHeld();
  if (!commits) portals_.CloseFrom(first_portal_);
  status_ = 'I';
  // DuckDB has ended it already if a COMMIT failed.
  if (is_open_ && TransactionStart(connection_->Handle())) commits ? CommitInEngine() : Run(MakeWay(), "ROLLBACK");
  backend_.EndSnapshot();
  if (writes_ > 0) version_++;
  if (writes_ > 0 && !commits) definitions_++;
  is_open_ = false;
  writes_ = 0;
  savepoints_.clear();
  first_portal_ = portals_.NextNumber();
  backend_.With([&](Backend::State& state) {
    state.activity.transaction_start = 0;
    if (commits) return state.settings.Commit();
    state.settings.RollBack();
  });
  return commits;
}

void Transaction::Fail() {
  if (!IsInBlock()) {
    End(false);
    return;
  }
  status_ = 'E';
  backend_.With([&](Backend::State& state) {
    if (savepoints_.empty()) return state.settings.RollBack();
    state.settings.GoBackTo(savepoints_.back().settings);
  });
}

void Transaction::Save(const std::string& name) {
  if (!IsInBlock()) throw SqlError("25P01", "SAVEPOINT can only be used in transaction blocks");
  if (name.size() > kLongestName) throw SqlError("42622", "a savepoint's name may have 1,024 bytes");
  // Some drivers make one of the same name before each statement, and go back only to the latest.
  if (savepoints_.size() >= kMostSavepoints) {
    const auto have_same_name = [](const Savepoint& a, const Savepoint& b) { return a.name == b.name; };
    const auto repeated = std::adjacent_find(savepoints_.begin(), savepoints_.end(), have_same_name);
    if (repeated == savepoints_.end()) throw SqlError("54000", "a transaction may have 256 savepoints. Release some");
    savepoints_.erase(repeated);
  }
  Settings::Changes settings = backend_.With([](Backend::State& state) { return state.settings.Current(); });
  savepoints_.push_back({name, writes_, portals_.NextNumber(), std::move(settings)});
}

std::vector<Transaction::Savepoint>::iterator Transaction::FindSavepoint(const std::string& name, const char* command) {
  if (!IsInBlock()) throw SqlError("25P01", std::string(command) + " can only be used in transaction blocks");
  const auto has_name = [&](const Savepoint& savepoint) { return savepoint.name == name; };
  const auto latest = std::find_if(savepoints_.rbegin(), savepoints_.rend(), has_name);
  if (latest == savepoints_.rend()) throw SqlError("3B001", "savepoint " + Quoted(name) + " does not exist");
  return std::prev(latest.base());
}

void Transaction::Release(const std::string& name) {
  savepoints_.erase(FindSavepoint(name, "RELEASE SAVEPOINT"), savepoints_.end());
}

void Transaction::RollBackTo(const std::string& name) {
  const auto savepoint = FindSavepoint(name, "ROLLBACK TO SAVEPOINT");
  const bool undoes_writes = writes_ > savepoint->writes;
  if (undoes_writes && savepoint->writes > 0) {
    throw SqlError("0A000",
                   "ROLLBACK TO SAVEPOINT cannot undo some writes of a transaction and keep others, since DuckDB has "
                   "no savepoints. Roll back the whole transaction, or commit before making the savepoint");
  }
  portals_.CloseFrom(savepoint->first_portal);
  if (undoes_writes) {
    BeginAgainInEngine();
    writes_ = 0;
    version_++;
    definitions_++;
  } else {
    ReviveTransaction(connection_->Handle());
  }
  backend_.With([&](Backend::State& state) { state.settings.GoBackTo(savepoint->settings); });
  savepoints_.erase(std::next(savepoint), savepoints_.end());
  status_ = 'T';
}

}  // namespace duckseal::postgres

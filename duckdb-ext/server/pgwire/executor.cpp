#include "server/pgwire/executor.hpp"

#include "core/base/host_clock.hpp"
#include "core/base/text.hpp"
#include "server/pgwire/copy.hpp"
#include "server/pgwire/execute_arguments.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kFlushAt = size_t{128} << 10U;
constexpr size_t kLongestShownQuery = 1024;

bool MayRunInFailedBlock(const Statement& statement) {
  const auto* savepoint = statement.As<command::Savepoint>();
  return statement.As<command::End>() != nullptr || statement.As<command::Empty>() != nullptr ||
         (savepoint != nullptr && savepoint->action == command::Savepoint::Action::kRollBack);
}

/// The rest neither read nor change anything.
bool IsAudited(const Statement& statement) {
  return statement.As<command::Begin>() == nullptr && statement.As<command::End>() == nullptr &&
         statement.As<command::Empty>() == nullptr && statement.As<command::Deallocate>() == nullptr;
}

void RequireNotFailed(char status, const Statement& statement) {
  if (status != 'E' || MayRunInFailedBlock(statement)) return;
  throw SqlError("25P02", "current transaction is aborted, commands ignored until end of transaction block");
}

/// DuckDB reports these before a statement changes anything.
bool IsFromBinding(const std::exception& error) {
  return StartsWith(error.what(), "Binder Error") || StartsWith(error.what(), "Catalog Error");
}

/// Once the statement has been planned.
RowStream::Source SourceOf(const Statement& statement, Backend& backend) {
  RowStream::Source source{backend.Snapshot(),
                           backend.With([](Backend::State& state) { return std::move(state.reads); })};
  const roles::Selection selection = backend.Selection();
  for (const std::string& table : source.reads.relations) {
    // A shard is read from the Parquet files.
    if (!selection.Splits(table)) backend.Login().stores.NoteQueried(backend.Login().user.role, table);
  }
  if (statement.executes.empty()) return source;
  // DuckDB may have kept the plan of a prepared call, and then has not said which query it is of.
  for (const auto& query : source.snapshot->ApprovedQueries()) source.reads.queries.insert(query.first);
  return source;
}

}  // namespace

Executor::Executor(Channel& channel, Backend& backend)
    : channel_(channel),
      backend_(backend),
      supervision_(*backend.Login().supervision),
      transaction_(backend, portals),
      planning_(channel, backend.Login().database->ItsResources().MemoryOfOneRole()) {}

Executor::~Executor() { channel_.SetInterrupt(nullptr); }

void Executor::Watch(const std::shared_ptr<EngineConnection>& connection) {
  channel_.SetInterrupt([watched = std::weak_ptr(connection), stop_planning = planning_.Stopper()] {
    stop_planning();
    if (const auto running = watched.lock()) running->Get().Interrupt();
  });
}

void Executor::StartClock() {
  if (std::exchange(is_clock_running_, true)) return;
  TakeInterrupt(transaction_.Connection()->Handle());  // One that came too late for an earlier statement.
  Watch(transaction_.Connection());
  channel_.LimitStatement(
      backend_.With([](Backend::State& state) { return state.settings.Timeout("statement_timeout"); }));
}

void Executor::StopClock() {
  channel_.LimitStatement({});
  is_clock_running_ = false;
}

std::vector<std::string> Executor::Split(const std::string& sql) {
  StartClock();
  return planning_.Run([&] { return SplitStatements(Main(), sql); });
}

std::shared_ptr<Prepared> Executor::Prepare(const std::string& text, std::vector<uint32_t> parameter_types) {
  StartClock();
  try {
    Statement statement = planning_.Run([&] { return ReadStatement(Main(), text); });
    if (const MadeInSql* made = Executed(statement)) {
      statement.tag = made->tag;
      statement.has_returning = made->has_returning;
    }
    return std::make_shared<Prepared>(std::move(statement), std::move(parameter_types));
  } catch (const std::exception&) {
    supervision_.Record(AuditFields("refused", backend_, text));
    throw;
  }
}

std::optional<ResultColumns> Executor::Describe(Prepared& prepared) {
  const Statement& statement = prepared.ItsStatement();
  RequireNotFailed(Status(), statement);
  if (const auto* fetch = statement.As<command::Fetch>(); fetch != nullptr && !fetch->only_moves) {
    const ResultColumns& columns = Cursor(fetch->name)->rows->Columns();
    prepared.NoteShown(columns);
    return columns;
  }
  if (!statement.HasSql()) return std::nullopt;
  StartClock();
  // Binding reads statistics, and can evaluate constants.
  supervision_.Spend();
  supervision_.Record(AuditFields("describe", backend_, statement.text));
  Watch(transaction_.Connection());
  BeforeBinding(statement);
  return planning_.Run([&] {
    prepared.Revalidate(Main(), CurrentDefinitions());
    prepared.Describe(Main());
    return prepared.Described();
  });
}

Definitions Executor::CurrentDefinitions() {
  return {backend_.Snapshot()->Tables()->digest, transaction_.DefinitionsVersion()};
}

/// A transaction reads the revision of its first query, even one that names no table. So does pg_catalog.
void Executor::BeforeBinding(const Statement& statement) {
  const bool has_snapshot = backend_.With([](Backend::State& state) { return state.snapshot != nullptr; });
  if ((transaction_.IsInBlock() && !has_snapshot) || statement.As<command::Declare>() != nullptr) {
    backend_.ItsAccount().RequireRoomToHold();
  }
  backend_.Snapshot();
  if (statement.rewritten.looks_up_relations) ListRelations();
  if (const auto made = made_in_sql_.find(statement.executes); made != made_in_sql_.end()) {
    statement.first_tree.reset();
    statement.with_typed_arguments = planning_.Run([&] {
      made->second.parameters.query->Revalidate(Main(), CurrentDefinitions());
      return WithTypedArguments(Main(), statement.rewritten.sql, made->second.parameters);
    });
  }
}

void Executor::ListRelations() {
  const std::pair version(transaction_.Version(), backend_.Snapshot()->OutlineNumber());
  if (listed_version_ == version) return;
  Relations relations;
  for (const auto& row :
       TextRows(transaction_.MakeWay(), "SELECT oid, nspname, relname FROM _pg_catalog._pg_relations")) {
    const int64_t oid = std::stoll(row.at(0));
    relations.by_number[oid] = {row.at(1), row.at(2)};
    relations.by_name[{row.at(1), Lower(row.at(2))}] = oid;
  }
  backend_.With([&](Backend::State& state) { state.relations = std::move(relations); });
  listed_version_ = version;
}

void Executor::BeginStatement(const std::shared_ptr<Portal>& portal) {
  RequireNotFailed(Status(), portal->ItsStatement());
  if (portal->has_failed) throw SqlError("55000", "the portal cannot be run, since it has failed");
  channel_.CheckCancelled();
  StartClock();
  if (current_ == portal) return;
  current_ = portal;
  Watch(transaction_.Connection());
  backend_.With([&](Backend::State& state) {
    state.activity.state = "active";
    state.activity.query = portal->ItsStatement().text.substr(0, kLongestShownQuery);
    state.activity.query_start = state.activity.state_change = HostMicros();
  });
}

void Executor::Start(const std::shared_ptr<Portal>& portal, bool is_alone) {
  if (portal->is_started) return;
  const Statement& statement = portal->ItsStatement();
  BeginStatement(portal);
  if (IsAudited(statement)) {
    supervision_.Spend();
    const std::vector<std::string> parameters = portal->prepared->ForAudit(portal->arguments);
    portal->audited.emplace(supervision_, AuditFields("query", backend_, statement.text, parameters));
  }
  portal->is_started = true;
  is_alone_ = is_alone;
  backend_.With([](Backend::State& state) { state.columns_read.clear(); });
  try {
    std::visit([&](const auto& command) { Do(command, *portal); }, statement.command);
  } catch (const std::exception&) {  // An error can quote a value too.
    if (portal->audited) portal->audited->RecordReads(backend_);
    throw;
  }
  if (portal->audited) portal->audited->RecordReads(backend_);
}

void Executor::BeforeRunning(const Statement& statement) {
  const bool adds_to_table =
      (statement.CountsRows() && statement.tag != "DELETE") || statement.As<command::CopyIn>() != nullptr;
  if (adds_to_table) backend_.ItsAccount().RequireRoomToWrite();
  BeforeBinding(statement);
  has_own_state_ = has_own_state_ || statement.may_leave_state;
  if (statement.may_leave_state && !statement.CountsRows()) transaction_.BeforeDefining();
  if (statement.may_write) transaction_.BeforeWrite();
}

cxx::QueryResult Executor::Plan(Portal& portal, cxx::Connection& engine) {
  const Statement& statement = portal.ItsStatement();
  bool has_begun = false;
  try {
    return planning_.Run([&] {
      const cxx::SqlStatement tree = statement.Tree(engine);
      std::vector<cxx::NamedParam> values;
      {
        const MemoryMeter::Scope kept_types(*backend_.ItsAccount().Own());
        portal.prepared->Revalidate(engine, CurrentDefinitions());
        if (statement.parameter_count > 0) values = portal.prepared->Bind(engine, tree, portal.arguments);
      }
      has_begun = true;
      return statement.parameter_count > 0 ? engine.Execute(tree, values) : engine.Execute(tree);
    });
  } catch (const std::exception& error) {
    const bool is_unchanged = !has_begun || (!statement.expands && IsFromBinding(error));
    if (statement.may_write && is_unchanged) transaction_.NothingWasWritten();
    throw;
  }
}

void Executor::RunQuery(Portal& portal, bool may_step_aside) {
  const Statement& statement = portal.ItsStatement();
  BeforeRunning(statement);
  const bool steps_aside = may_step_aside && !has_own_state_;
  if (!steps_aside) transaction_.MakeWay();
  const auto connection = steps_aside ? transaction_.SideConnection() : transaction_.Connection();
  Watch(connection);
  channel_.CheckCancelled();

  const bool leaves_nothing = !statement.may_leave_state && !statement.expands;
  Account& account = backend_.ItsAccount();
  const std::shared_ptr<MemoryMeter> meter = leaves_nothing ? account.NewMeter() : account.Own();
  ChargeTasks(connection->Handle(), meter);
  backend_.With([](Backend::State& state) { state.reads = {}; });
  std::optional<cxx::QueryResult> result;
  std::optional<cxx::DataChunk> first;
  {
    const MemoryMeter::Scope scope(*meter);
    result = Plan(portal, connection->Get());
    // A statement that expands into several has no columns until it has run.
    if (statement.expands) first = planning_.Run([&] { return result->FetchChunk(); });
  }
  const cxx::Schema schema = result->GetSchema();
  if (!statement.ReturnsRows(schema)) {
    portal.changed_rows = result->Drain();
    return;
  }

  ResultColumns columns = DescribeColumns(schema);
  if (const auto& described = portal.prepared->Described()) {
    if (described->size() != columns.size()) ThrowChangedResult();
    for (size_t i = 0; i < columns.size(); i++) columns[i].type = (*described)[i].type;
  }
  portal.formats.Check(columns.size());
  portal.rows = std::make_shared<RowStream>(SourceOf(statement, backend_), connection, meter, std::move(*result),
                                            std::move(first), std::move(columns));
  // A write happens whole, however few of its rows are read.
  if (statement.may_write && statement.CountsRows() && !portal.rows->SetAside())
    Skip(*portal.rows, command::Fetch::kAll);
}

RowEncoding Executor::EncodingFor(Formats formats) {
  const auto style = backend_.With([](Backend::State& state) { return state.settings.Get("intervalstyle"); });
  return {std::move(formats), style == "iso_8601"};
}

template <class AppendRow>
uint64_t Executor::SendRows(Portal& portal, const Formats& formats, uint64_t most, const AppendRow& append_row) {
  RowStream& rows = *portal.rows;
  rows.RequireNotWithdrawn();
  // The zone is that of the connection that casts, and cannot change under one of its results.
  const std::string zone = backend_.With([](Backend::State& state) { return state.settings.ZoneForDuckDb(); });
  if (rows.Connection() != transaction_.Connection() && !transaction_.Connection()->IsInZone(zone))
    transaction_.MakeWay();
  cxx::Factory& factory = Main().GetFactory();
  Watch(rows.Connection());
  rows.Encode(factory, EncodingFor(formats));
  uint64_t sent = 0;
  for (; sent < most && rows.Next(); sent++) {
    append_row(rows.Encoder(factory), rows.Row());
    if (portal.audited) portal.audited->rows++;
    if (channel_.out.size() < kFlushAt) continue;
    channel_.CheckCancelled();
    channel_.Flush();
  }
  return sent;
}

uint64_t Executor::CopyToClient(Portal& portal, const CopyFormat& format) {
  CopyWriter writer(channel_.out, format, portal.rows->Columns());
  const auto append_row = [&](const RowEncoder& encoder, size_t row) { writer.AppendRow(encoder, row); };
  const uint64_t sent = SendRows(portal, Formats::All(format.IsBinary()), command::Fetch::kAll, append_row);
  writer.Finish();
  return sent;
}

void Executor::Send(const std::shared_ptr<Portal>& portal, uint64_t limit) {
  BeginStatement(portal);
  const Statement& statement = portal->ItsStatement();
  uint64_t count = portal->changed_rows;
  bool is_suspended = false;
  if (const auto* copy = statement.As<command::CopyOut>()) {
    count = CopyToClient(*portal, copy->format);
  } else if (statement.As<command::CopyIn>() != nullptr) {
    BeforeRunning(statement);
    cxx::Connection& engine = transaction_.MakeWay();
    const ResultColumns columns =
        planning_.Run([&] { return DescribeColumns(engine.Bind(statement.Tree(engine)).output); });
    count = CopyFromClient(engine, channel_, statement, columns);
  } else if (portal->rows) {
    if (!portal->is_described) portal->prepared->RequireAsShown(portal->rows->Columns());
    const uint64_t most = limit == 0 ? portal->quota : std::min(limit, portal->quota);
    count = SendRows(*portal, portal->formats, most, [&](const RowEncoder& encoder, size_t row) {
      const Message data(channel_.out, 'D');
      encoder.AppendFields(channel_.out, row);
    });
    portal->quota -= count;
    is_suspended = limit != 0 && count == limit;
  }
  SettleAfter(statement);

  if (is_suspended) {
    Message(channel_.out, 's');
  } else if (statement.As<command::Empty>() != nullptr) {
    Message(channel_.out, 'I');
  } else {
    Message(channel_.out, 'C').AddString(portal->tag + (portal->counts_rows ? " " + std::to_string(count) : ""));
  }
  if (portal->audited && !is_suspended) {
    if (!portal->rows && statement.As<command::Fetch>() == nullptr) portal->audited->rows = count;
    portal->audited->Conclude("ok");
  }
  StopClock();
  current_.reset();
}

/// An open scan takes tens of MiB, and next to none once its rows are set aside. That happens before the limit is
/// reached, so that the user's other connections have room for their cursors' present rows.
void Executor::SettleApartFrom(const MemoryMeter* running) {
  constexpr uint64_t kWorthSettingAside = uint64_t{2} << 20U;
  Account& account = backend_.ItsAccount();
  for (;;) {
    RowStream* const rows = portals.LargestStream(running);
    const bool could_help = rows != nullptr && rows->Meter()->UnspillableBytes() >= kWorthSettingAside;
    try {
      account.Settle(running);
      if (!could_help || !account.IsTight()) return;
    } catch (const SqlError&) {
      if (!could_help || !account.IsTight()) throw;
    }
    Watch(rows->Connection());
    if (rows->Connection() == transaction_.Connection()) {
      transaction_.MakeWay();
    } else {
      rows->SetAside();
    }
  }
}

void Executor::SettleLeniently(const Statement& statement) try { Settle(); } catch (const SqlError&) {
  Account& account = backend_.ItsAccount();
  // These are how a user gets room back. And an error after a transaction's end would say that a commit had failed.
  const bool frees = StartsWith(statement.tag, "DROP") || statement.As<command::Discard>() != nullptr ||
                     statement.As<command::End>() != nullptr;
  if (frees) return account.Overdraw();
  if (statement.new_table && statement.new_table->replaces) {
    account.Borrow();
  } else if (statement.As<command::Query>() != nullptr && !statement.may_leave_state) {
    account.Overdraw();  // What has grown is not this query's doing, unless it is its open portal.
  } else {
    throw;
  }
  Settle();
}

/// The error rolls back the rest of what a statement can make.
void Executor::SettleAfter(const Statement& statement) try {
  SettleLeniently(statement);
} catch (const SqlError& refusal) {
  if (const auto* declare = statement.As<command::Declare>()) portals.Close(declare->name);
  if (statement.undo.empty()) throw;
  Run(transaction_.MakeWay(), statement.undo);
  if (statement.prepares) made_in_sql_.erase(statement.prepares->name);
  throw SqlError(refusal.state, std::string(refusal.what()) + ". The server has run " + statement.undo);
}

std::optional<SqlError> Executor::SettleToWait() {
  const auto refusal = [&]() -> std::optional<SqlError> {
    try {
      SettleApartFrom(nullptr);
      return std::nullopt;
    } catch (const SqlError& error) {
      return error;
    }
  };
  if (!refusal()) return std::nullopt;
  transaction_.DropFailedWrites();
  backend_.ItsAccount().Overdraw();
  std::optional<SqlError> reason;
  for (std::optional<SqlError> next; (next = refusal()) && portals.CloseLatestUnfinished();) reason = next;
  return reason;
}

void Executor::Fail(const std::string& sqlstate) {
  StopClock();
  if (current_) {
    if (current_->audited) current_->audited->Conclude("error", sqlstate);
    current_->has_failed = !current_->is_held;
    if (current_->has_failed) current_->rows.reset();
    current_.reset();
  }
  portals.Close("");
  transaction_.Fail();
}

void Executor::Sync() {
  current_.reset();
  StopClock();
  if (!transaction_.IsInBlock()) transaction_.End(true);
}

}  // namespace duckseal::postgres

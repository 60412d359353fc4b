#pragma once

#include "server/dialect/backend.hpp"
#include "server/pgwire/execute_arguments.hpp"
#include "server/pgwire/planning.hpp"
#include "server/pgwire/portal.hpp"
#include "server/pgwire/transaction.hpp"

namespace duckseal::postgres {

/// Carries out one connection's statements, and keeps what they leave behind.
class Executor {
 public:
  Executor(Channel& channel, Backend& backend);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  std::vector<std::string> Split(const std::string& sql);
  /// Throws, and records the refusal, unless the statement is allowed.
  std::shared_ptr<Prepared> Prepare(const std::string& text, std::vector<uint32_t> parameter_types);
  /// Settles the types of its parameters, and returns the columns of its result.
  std::optional<ResultColumns> Describe(Prepared& prepared);

  /// Does nothing the second time. `is_alone` says that no other statement shares its transaction.
  void Start(const std::shared_ptr<Portal>& portal, bool is_alone);
  /// Sends up to `limit` rows, or all for 0, and then CommandComplete or PortalSuspended.
  void Send(const std::shared_ptr<Portal>& portal, uint64_t limit);

  /// After any error.
  void Fail(const std::string& sqlstate);
  /// Before ReadyForQuery.
  void Sync();
  /// `statement_timeout` runs from a statement's first message, and not while the server waits for the client.
  void StopClock();
  /// Throws if the connection keeps too much. A query in the portal without a name still counts as running.
  void Settle() { SettleApartFrom(portals.UnnamedMeter()); }
  /// Before the server waits for the client. Frees what it can of an excess. Returns the refusal if that closed a
  /// portal.
  std::optional<SqlError> SettleToWait();
  char Status() const { return transaction_.Status(); }

  std::map<std::string, std::shared_ptr<Prepared>> statements;
  Portals portals;

 private:
  /// The queries of SQL's PREPARE, to notice when their columns change.
  struct MadeInSql {
    SqlParameters parameters;
    /// Null if its columns depend on its arguments.
    std::unique_ptr<Prepared> result;
    /// EXECUTE answers as that statement does.
    std::string tag = "SELECT";
    bool has_returning = false;
  };

  cxx::Connection& Main() { return transaction_.Connection()->Get(); }
  void Watch(const std::shared_ptr<EngineConnection>& connection);
  void StartClock();
  void SettleApartFrom(const MemoryMeter* running);
  void SettleLeniently(const Statement& statement);
  void SettleAfter(const Statement& statement);
  void BeginStatement(const std::shared_ptr<Portal>& portal);
  void BeforeBinding(const Statement& statement);
  Definitions CurrentDefinitions();
  void ListRelations();
  void BeforeRunning(const Statement& statement);
  cxx::QueryResult Plan(Portal& portal, cxx::Connection& engine);
  void RunQuery(Portal& portal, bool may_step_aside);
  RowEncoding EncodingFor(Formats formats);
  template <class AppendRow>
  uint64_t SendRows(Portal& portal, const Formats& formats, uint64_t most, const AppendRow& append_row);
  uint64_t CopyToClient(Portal& portal, const CopyFormat& format);

  // commands.cpp
  void Do(const command::Query& query, Portal& portal);
  void Do(const command::Empty& empty, Portal& portal);
  void Do(const command::Nothing& nothing, Portal& portal);
  void Do(const command::Begin& begin, Portal& portal);
  void Do(const command::End& end, Portal& portal);
  void Do(const command::Savepoint& savepoint, Portal& portal);
  void Do(const command::Set& set, Portal& portal);
  void Do(const command::ResetAll& reset, Portal& portal);
  void Do(const command::Show& show, Portal& portal);
  void Do(const command::Discard& discard, Portal& portal);
  void Do(const command::Deallocate& deallocate, Portal& portal);
  void Do(const command::Declare& declare, Portal& portal);
  void Do(const command::Fetch& fetch, Portal& portal);
  void Do(const command::Close& close, Portal& portal);
  void Do(const command::CopyOut& copy, Portal& portal);
  void Do(const command::CopyIn& copy, Portal& portal);
  void RememberPrepared(const Statement& statement);
  /// What an EXECUTE runs. Null for any other statement.
  const MadeInSql* Executed(const Statement& statement) const;
  std::shared_ptr<Portal> Cursor(const std::string& name) const;
  uint64_t Skip(RowStream& rows, uint64_t count);

  // writes.cpp
  void Do(const command::Several& several, Portal& portal);
  void CreateTable(const NewTable& table, Portal& portal);
  void BeforeChangeBeneathViews(const ChangeBeneathViews& change);
  void UpdateFromJoin(Portal& portal);

  Channel& channel_;
  Backend& backend_;
  const custody::Supervision& supervision_;
  Transaction transaction_;
  Planning planning_;
  bool is_clock_running_ = false;
  std::map<std::string, MadeInSql> made_in_sql_;
  /// The one that an error belongs to.
  std::shared_ptr<Portal> current_;
  bool is_alone_ = false;
  /// Whether a statement has left something in the connection that no other connection would see.
  bool has_own_state_ = false;
  /// The transaction's version, and the number of the role's database, when the relations were last listed.
  std::optional<std::pair<uint64_t, uint64_t>> listed_version_;
};

}  // namespace duckseal::postgres

#pragma once

#include <memory>

#include "server/dialect/backend.hpp"
#include "server/pgwire/portal.hpp"

namespace duckseal::postgres {

/// PostgreSQL's transactions on top of DuckDB's, which have no savepoints. Outside of BEGIN, all up to the next
/// ReadyForQuery is one transaction.
class Transaction {
 public:
  Transaction(Backend& backend, Portals& portals);

  const std::shared_ptr<EngineConnection>& Connection() const { return connection_; }
  /// Frees the connection for a statement.
  cxx::Connection& MakeWay();
  /// For a cursor that can do without the connection's temporary objects, and so need not hold it up.
  std::shared_ptr<EngineConnection> SideConnection();
  /// Drops the connection with all that is in it.
  void Reconnect();

  /// As in ReadyForQuery: idle, in a block, or in a failed one.
  char Status() const { return status_; }
  bool IsInBlock() const { return status_ != 'I'; }

  void Begin();
  /// Returns whether it committed, which a failed one cannot.
  bool End(bool commits);
  void Fail();

  /// Even a statement that is alone gets a BEGIN, since the account may refuse what it has made.
  void BeforeWrite();
  /// Frees what a failed block has written, if no savepoint can bring it back.
  void DropFailedWrites();
  /// The last statement to write failed before it changed anything.
  void NothingWasWritten() { writes_--; }
  /// It grows whenever temporary objects may have changed.
  uint64_t Version() const { return version_; }

  /// A table has ON COMMIT DROP or DELETE ROWS.
  void NoteActionOnCommit() { has_action_on_commit_ = true; }

  /// A statement may make, change or drop something that SQL can name.
  void BeforeDefining() { definitions_++; }
  /// It grows with those, and whenever they may have been undone.
  uint64_t DefinitionsVersion() const { return definitions_; }

  void Save(const std::string& name);
  void Release(const std::string& name);
  void RollBackTo(const std::string& name);

 private:
  struct Savepoint {
    std::string name;
    uint64_t writes;
    uint64_t first_portal;
    Settings::Changes settings;
  };

  std::vector<Savepoint>::iterator FindSavepoint(const std::string& name, const char* command);
  void BeginInEngine();
  void BeginAgainInEngine();
  void CommitInEngine();

  Backend& backend_;
  Portals& portals_;
  std::shared_ptr<EngineConnection> connection_;
  char status_ = 'I';
  /// Whether DuckDB has been told to begin.
  bool is_open_ = false;
  /// It errs towards yes.
  bool has_action_on_commit_ = false;
  uint64_t writes_ = 0;
  uint64_t version_ = 0;
  uint64_t definitions_ = 0;
  uint64_t first_portal_ = 0;
  std::vector<Savepoint> savepoints_;
};

}  // namespace duckseal::postgres

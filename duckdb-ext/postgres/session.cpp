#include "postgres/session.hpp"

#include "base/text.hpp"
#include "postgres/portal.hpp"
#include "postgres/sql_state.hpp"

namespace duckseal::postgres {
namespace {

using Kind = Statement::Kind;

constexpr size_t kLargestMessage = size_t{1} << 20U;
/// What one connection may keep in prepared statements and portals, and in the rows of portals that are set aside.
constexpr size_t kMostStatementBytes = size_t{4} << 20U;
constexpr size_t kMostSetAsideBytes = size_t{4} << 20U;
constexpr size_t kMostPortals = 32;

class Session {
 public:
  Session(Channel& channel, const custody::Seat& seat, audit::AuditLog& audit, const TimeLimits& limits)
      : channel_(channel), seat_(seat), audit_(audit), limits_(limits), connection_(seat.instance->Connect()) {
    channel_.SetInterrupt([this] { connection_.Interrupt(); });
  }
  ~Session() { channel_.SetInterrupt(nullptr); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void Run(const Startup& startup) {
    Greet(startup);
    for (;;) {
      const Channel::Frame frame = channel_.ReadFrame(kLargestMessage);
      if (frame.type == 'X') return;
      channel_.BeginQuery(limits_.query);
      if (!is_skipping_ || frame.type == 'S') Handle(frame.type, frame.body.Reveal());
      if (frame.type == 'Q' || frame.type == 'S') Ready();
      if (frame.type == 'H' || channel_.out.size() > kLargestMessage) channel_.Flush();
      if (frame.type == 'H') Wait();
    }
  }

 private:
  void Greet(const Startup& startup) {
    std::string& out = channel_.out;
    if (startup.minor_version != 0) Message(out, 'v').Add<uint32_t>(3U << 16U).Add<uint32_t>(0);
    Message(out, 'R').Add<uint32_t>(0);
    for (const auto& [name, value] :
         std::map<std::string, std::string>{{"server_version", "16.0 (duckseal " DUCKSEAL_VERSION ")"},
                                            {"server_encoding", "UTF8"},
                                            {"client_encoding", "UTF8"},
                                            {"DateStyle", "ISO, MDY"},
                                            {"IntervalStyle", "postgres"},
                                            {"TimeZone", "UTC"},
                                            {"integer_datetimes", "on"},
                                            {"standard_conforming_strings", "on"},
                                            {"is_superuser", "off"},
                                            {"session_authorization", seat_.user.name}}) {
      Message(out, 'S').AddString(name).AddString(value);
    }
    Message(out, 'K').AddBytes(seat_.cancel_key);
    Ready();
  }

  void Wait() {
    channel_.EndAfter(limits_.idle,
                      {"57P05", "terminating connection because it was idle for the server's idle_seconds"});
  }

  void Ready() {
    is_skipping_ = false;
    if (status_ == 'I') portals_.clear();
    Message(channel_.out, 'Z').Add(status_);
    channel_.Flush();
    Wait();
  }

  /// An error ends the statement, and the extended protocol's messages up to the next Sync.
  void Handle(char type, Bytes body) {
    const auto fail = [&](const char* state, const char* message) {
      AppendError(channel_.out, "ERROR", state, message);
      is_skipping_ = true;
      portals_.clear();
      if (status_ == 'T') status_ = 'E';
    };
    try {
      try {
        Dispatch(type, body);
      } catch (const cxx::Exception&) {
        channel_.CheckCancelled();  // It has the better explanation.
        throw;
      }
    } catch (const ProtocolViolation&) {
      throw;
    } catch (const SqlError& error) {
      fail(error.state, error.what());
    } catch (const std::exception& error) {
      fail(SqlState(error.what()), ForAnalyst(error.what()).c_str());
    }
  }

  void Dispatch(char type, Bytes body) {
    switch (type) {
      case 'Q':
        return Query(Reader(body).TakeString());
      case 'P':
        return Parse(ParseMessage::Parse(body));
      case 'B':
        return Bind(BindMessage::Parse(body));
      case 'D':
        return Describe(Target::Parse(body));
      case 'E': {
        Reader reader(body);
        const std::shared_ptr<Portal> portal = Started(Find(portals_, reader.TakeString(), "34000"));
        return portal->Send(connection_, channel_, std::max(reader.Take<int32_t>(), 0));
      }
      case 'C':
        return Close(Target::Parse(body));
      case 'S':
      case 'H':
        return;
      default:
        throw ProtocolViolation("this server does not know that message");
    }
  }

  template <class T>
  static std::shared_ptr<T> Find(const std::map<std::string, std::shared_ptr<T>>& named, const std::string& name,
                                 const char* state) {
    const auto found = named.find(name);
    if (found == named.end()) throw SqlError(state, "there is no prepared statement or portal " + Quoted(name));
    return found->second;
  }

  void Record(const char* event, const std::string& sql, const std::vector<Parameter>& parameters) {
    audit::Fields fields = {{"event", event}, {"user", seat_.user.name}, {"role", seat_.user.role}, {"sql", sql}};
    for (size_t i = 0; i < parameters.size(); i++)
      fields["$" + std::to_string(i + 1)] = parameters[i].text.value_or("NULL");
    audit_.Record(fields);
  }

  std::shared_ptr<Prepared> Prepare(const std::string& sql, std::vector<uint32_t> parameter_types) {
    try {
      return std::make_shared<Prepared>(Prepared{ReadStatement(connection_, sql), std::move(parameter_types), {}});
    } catch (const std::exception&) {
      Record("refused", sql, {});
      throw;
    }
  }

  void MakeWay() {
    size_t budget = kMostSetAsideBytes;
    for (const auto& portal : portals_) portal.second->SetAside(connection_, budget);
  }

  void EndTransaction(bool commit) {
    portals_.clear();
    const char status = std::exchange(status_, 'I');
    if (status != 'I') connection_.Execute(commit && status == 'T' ? "COMMIT" : "ROLLBACK").Drain();
  }

  std::shared_ptr<Portal> Started(std::shared_ptr<Portal> portal) {
    if (portal->IsStarted()) return portal;
    const Statement& statement = portal->Source();
    const bool ends_transaction = statement.kind == Kind::kCommit || statement.kind == Kind::kRollback;
    if (status_ == 'E' && !ends_transaction) {
      throw SqlError("25P02", "current transaction is aborted, commands ignored until end of transaction block");
    }
    channel_.CheckCancelled();
    if (statement.keeps_memory) seat_.instance->RequireSpareHeap();
    if (statement.parsed) Record("query", statement.text, portal->Parameters());
    if (ends_transaction) {
      EndTransaction(statement.kind == Kind::kCommit);
    } else {
      MakeWay();
    }
    if (statement.kind == Kind::kBegin && status_ == 'I') {
      connection_.Execute("BEGIN").Drain();
      status_ = 'T';
    } else if (statement.kind == Kind::kDeallocate && statement.name.empty()) {
      prepared_.clear();
    } else if (statement.kind == Kind::kDeallocate) {
      prepared_.erase(statement.name);
    }
    portal->Start(connection_);
    return portal;
  }

  void Query(const std::string& sql) {
    portals_.erase("");
    for (const std::string& text : SplitStatements(connection_, sql)) {
      const auto portal = Started(std::make_shared<Portal>(Prepare(text, {}), std::vector<Parameter>(), Formats()));
      portal->Describe(channel_.out, false);
      portal->Send(connection_, channel_, 0);
    }
  }

  void Parse(ParseMessage message) {
    if (!message.name.empty() && prepared_.count(message.name) > 0)
      throw SqlError("42P05", "that prepared statement already exists");
    prepared_.erase(message.name);
    size_t bytes = message.sql.size();
    for (const auto& other : prepared_) bytes += other.first.size() + other.second->statement.text.size() + 4096;
    if (bytes > kMostStatementBytes)
      throw SqlError("54000", "this connection has too many prepared statements. Close some");
    const std::vector<std::string> statements = SplitStatements(connection_, message.sql);
    if (statements.size() > 1) throw SqlError("42601", "cannot insert multiple commands into a prepared statement");
    auto prepared = Prepare(statements[0], std::move(message.parameter_types));
    prepared->parameter_types.resize(std::max(prepared->parameter_types.size(), prepared->statement.parameter_count));
    prepared_[message.name] = std::move(prepared);
    Message(channel_.out, '1');
  }

  void Bind(BindMessage message) {
    const auto prepared = Find(prepared_, message.statement, "26000");
    std::vector<Parameter> parameters;
    for (size_t i = 0; i < message.parameters.size(); i++) {
      uint32_t oid = i < prepared->parameter_types.size() ? prepared->parameter_types[i] : 0;
      const auto& value = message.parameters[i];
      // Clients send a list of strings without a type, so only its place tells it from a text that starts with a brace.
      if (oid == 0 && value && StartsWith(*value, "{") && IsListParameter(connection_, prepared->statement, i + 1)) {
        oid = PgTypes()[0].array_oid;
      }
      parameters.push_back(DecodeParameter(oid, message.parameter_formats.IsBinary(i), value));
    }
    portals_.erase(message.portal);
    if (portals_.size() >= kMostPortals)
      throw SqlError("54000", "this connection has too many open portals. Close some");
    portals_[message.portal] =
        std::make_shared<Portal>(prepared, std::move(parameters), std::move(message.result_formats));
    Message(channel_.out, '2');
  }

  void Close(const Target& target) {
    if (target.is_portal) {
      portals_.erase(target.name);
    } else {
      prepared_.erase(target.name);
    }
    Message(channel_.out, '3');
  }

  /// A portal is described by starting it, since only then does DuckDB know every type.
  void Describe(const Target& target) {
    if (target.is_portal) return Started(Find(portals_, target.name, "34000"))->Describe(channel_.out, true);
    const auto prepared = Find(prepared_, target.name, "26000");
    const Statement& statement = prepared->statement;
    if (statement.parsed) {
      Record("describe", statement.text, {});  // Binding reads statistics, and can evaluate constants.
      MakeWay();
      const cxx::Signature signature = connection_.Bind(*statement.parsed);
      for (size_t i = 0; i < signature.parameters.GetFieldCount() && statement.parameter_count > 0; i++) {
        uint32_t& oid = prepared->parameter_types.at(std::stoul(std::string(signature.parameters.GetFieldName(i))) - 1);
        if (oid == 0) oid = static_cast<uint32_t>(PgTypeFor(signature.parameters.GetFieldType(i).ToText()).oid);
      }
      if (ReturnsRows(statement, signature.output)) prepared->described = DescribeColumns(signature.output);
    }
    {
      Message types(channel_.out, 't');
      types.Add<uint16_t>(prepared->parameter_types.size());
      for (const uint32_t oid : prepared->parameter_types) types.Add(oid);
    }
    if (prepared->described) {
      AppendRowDescription(channel_.out, *prepared->described, {});
    } else {
      Message(channel_.out, 'n');
    }
  }

  Channel& channel_;
  const custody::Seat& seat_;
  audit::AuditLog& audit_;
  const TimeLimits& limits_;
  cxx::Connection connection_;
  std::map<std::string, std::shared_ptr<Prepared>> prepared_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
  /// As in ReadyForQuery: idle, in a transaction, or in a failed one.
  char status_ = 'I';
  bool is_skipping_ = false;
};

}  // namespace

void ServeAnalyst(Channel& channel, const Startup& startup, const custody::Seat& seat, audit::AuditLog& audit,
                  const TimeLimits& limits) {
  Session(channel, seat, audit, limits).Run(startup);
}

}  // namespace duckseal::postgres

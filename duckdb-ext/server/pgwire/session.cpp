#include "server/pgwire/session.hpp"

#include "allocators/routed_heap.hpp"
#include "core/base/host_clock.hpp"
#include "core/base/text.hpp"
#include "server/dialect/pg_catalog/builtin_names.hpp"
#include "server/dialect/sql_state.hpp"
#include "server/pgwire/executor.hpp"

namespace duckseal::postgres {
namespace {

/// A shorter statement has too little memory to be worth giving up.
constexpr std::chrono::milliseconds kLongStatement{10};
constexpr uint32_t kProtocolVersion = 3U << 16U;

/// The messages of one analyst's connection.
class Session {
 public:
  Session(Channel& channel, const Startup& startup, const custody::Login& login, roles::RoleEngine& engine,
          Account& account, const TimeLimits& limits)
      : channel_(channel),
        limits_(limits),
        backend_(login, engine, account, Settings(BuiltinNames::Get().zones, login.user.name, startup.parameters)),
        executor_(channel, backend_) {}

  void Run(const Startup& startup) {
    Greet(startup);
    for (;;) {
      Channel::Frame frame = channel_.ReadFrame(kLargestMessage);
      if (frame.type == 'X') return;
      // A client may go on sending the data of a COPY that has failed.
      if (frame.type == 'd' || frame.type == 'c' || frame.type == 'f') continue;
      const Machine::Busy busy(backend_.Engine().AsTenant());
      if (!busy_since_) busy_since_ = Clock::now();
      channel_.BeginQuery(limits_.query);
      if (!is_skipping_) Attempt([&] { Dispatch(frame.type, frame.body.Reveal()); });
      frame.body = Secret();
      if (frame.type == 'Q' || frame.type == 'S') {
        Attempt([&] { executor_.Sync(); });
        SettleToWait();
        Ready();
      } else if (frame.type == 'H') {
        SettleToWait();
      }
      if (frame.type == 'H' || channel_.out.size() > kLargestMessage) channel_.Flush();
      if (frame.type == 'H') Wait();
    }
  }

 private:
  void Greet(const Startup& startup) {
    std::vector<std::string> unknown_options;
    for (const auto& parameter : startup.parameters) {
      if (StartsWith(parameter.first, "_pq_.")) unknown_options.push_back(parameter.first);
    }
    if (startup.minor_version != 0 || !unknown_options.empty()) {
      Message negotiation(channel_.out, 'v');
      negotiation.Add(kProtocolVersion).Add<uint32_t>(unknown_options.size());
      for (const std::string& option : unknown_options) negotiation.AddString(option);
    }
    Message(channel_.out, 'R').Add<uint32_t>(0);
    ReportSettings();
    Message(channel_.out, 'K').AddBytes(backend_.Login().cancel_key);
    Ready();
  }

  void ReportSettings() {
    backend_.With([&](Backend::State& state) {
      Settings::Values current = state.settings.Reported();
      for (const auto& [name, value] : current) {
        if (reported_.empty() || reported_[name] != value) Message(channel_.out, 'S').AddString(name).AddString(value);
      }
      reported_ = std::move(current);
    });
  }

  /// Whatever the last messages were, and however they ended, the connection goes idle within its account.
  void SettleToWait() {
    executor_.StopClock();
    if (channel_.out.size() > kLargestMessage) channel_.Flush();
    Attempt([&] {
      const std::optional<SqlError> refusal = executor_.SettleToWait();
      if (refusal && !is_skipping_) throw SqlError(*refusal);
    });
    if (!backend_.ItsAccount().IsInDebt()) return;
    throw SqlError("53200",
                   "terminating connection because it keeps more memory than it may. Connect again, and keep fewer "
                   "variables, prepared statements and temporary objects");
  }

  void Wait() {
    const std::optional<Clock::time_point> since = std::exchange(busy_since_, std::nullopt);
    if (since && Clock::now() - *since > kLongStatement) routed_heap::GiveUpThreadsPages();
    const bool is_in_block = executor_.Status() != 'I';
    const auto own_limit = backend_.With([&](Backend::State& state) {
      return state.settings.Timeout(is_in_block ? "idle_in_transaction_session_timeout" : "idle_session_timeout");
    });
    if (own_limit.count() == 0 || own_limit > limits_.idle) {
      channel_.EndAfter(limits_.idle,
                        {"57P05", "terminating connection because it was idle for the server's idle_seconds"});
    } else if (is_in_block) {
      channel_.EndAfter(own_limit, {"25P03", "terminating connection due to idle-in-transaction timeout"});
    } else {
      channel_.EndAfter(own_limit, {"57P05", "terminating connection due to idle-session timeout"});
    }
  }

  void Ready() {
    is_skipping_ = false;
    const char status = executor_.Status();
    backend_.With([&](Backend::State& state) {
      state.activity.state = status == 'I'   ? "idle"
                             : status == 'T' ? "idle in transaction"
                                             : "idle in transaction (aborted)";
      state.activity.state_change = HostMicros();
    });
    ReportSettings();
    Message(channel_.out, 'Z').Add(status);
    channel_.Flush();
    Wait();
  }

  /// An error ends the statement, and the extended protocol's messages up to the next Sync.
  template <class Work>
  void Attempt(const Work& work) {
    const auto fail = [&](const std::string& state, const std::string& message) {
      AppendError(channel_.out, "ERROR", state.c_str(), message);
      is_skipping_ = true;
      executor_.Fail(state);
    };
    try {
      try {
        work();
      } catch (const cxx::Exception&) {
        channel_.CheckCancelled();  // It has the better explanation.
        throw;
      }
    } catch (const ProtocolViolation&) {
      throw;
    } catch (const SqlError& error) {
      fail(error.state, error.what());
    } catch (const std::exception& error) {
      fail(SqlState(error.what()), ForAnalyst(error.what()));
    }
  }

  void Dispatch(char type, Bytes body) {
    switch (type) {
      case 'Q':
        return Query(BinaryReader(body).TakeString());
      case 'P':
        return Parse(ParseMessage::Parse(body));
      case 'B':
        return Bind(BindMessage::Parse(body));
      case 'D':
        return Describe(Target::Parse(body));
      case 'E': {
        BinaryReader reader(body);
        const std::shared_ptr<Portal> portal = executor_.portals.Find(reader.TakeString());
        executor_.Start(portal, false);
        return executor_.Send(portal, std::max(reader.Take<int32_t>(), 0));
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

  std::shared_ptr<Prepared> FindStatement(const std::string& name) const {
    const auto found = executor_.statements.find(name);
    if (found == executor_.statements.end())
      throw SqlError("26000", "prepared statement " + Quoted(name) + " does not exist");
    return found->second;
  }

  /// Whether its rows go out as DataRow messages.
  static bool HasDataRows(const Portal& portal) {
    return portal.rows && portal.ItsStatement().As<command::CopyOut>() == nullptr;
  }

  void Query(const std::string& sql) {
    executor_.portals.Close("");
    const std::vector<std::string> texts = executor_.Split(sql);
    for (const std::string& text : texts) {
      const auto portal = std::make_shared<Portal>(executor_.Prepare(text, {}), Arguments(), Formats());
      executor_.Start(portal, texts.size() == 1);
      if (HasDataRows(*portal)) AppendRowDescription(channel_.out, portal->rows->Columns(), portal->formats);
      executor_.Send(portal, 0);
    }
  }

  void Parse(ParseMessage message) {
    auto& statements = executor_.statements;
    if (!message.name.empty() && statements.count(message.name) > 0) {
      throw SqlError("42P05", "prepared statement " + Quoted(message.name) + " already exists");
    }
    statements.erase(message.name);
    const std::vector<std::string> texts = executor_.Split(message.sql);
    if (texts.size() > 1) throw SqlError("42601", "cannot insert multiple commands into a prepared statement");
    const auto prepared = executor_.Prepare(texts[0], std::move(message.parameter_types));
    if (!message.name.empty()) prepared->listing = backend_.List({false, message.name, message.sql});
    prepared->ItsStatement().first_tree.reset();
    if (!message.name.empty()) executor_.Settle();
    statements[message.name] = prepared;
    Message(channel_.out, '1');
  }

  void Bind(BindMessage message) {
    Arguments arguments{std::move(message.parameters), std::move(message.parameter_formats)};
    auto portal = std::make_shared<Portal>(FindStatement(message.statement), std::move(arguments),
                                           std::move(message.result_formats));
    portal->is_read_in_parts = !message.portal.empty() && executor_.Status() == 'T';
    if (!message.portal.empty()) executor_.Settle();
    executor_.portals.Add(message.portal, std::move(portal));
    Message(channel_.out, '2');
  }

  void Close(const Target& target) {
    if (target.is_portal) {
      executor_.portals.Close(target.name);
    } else {
      executor_.statements.erase(target.name);
    }
    Message(channel_.out, '3');
  }

  void Describe(const Target& target) {
    if (target.is_portal) return DescribePortal(executor_.portals.Find(target.name));
    const std::shared_ptr<Prepared> prepared = FindStatement(target.name);
    const std::optional<ResultColumns> columns = executor_.Describe(*prepared);
    {
      Message types(channel_.out, 't');
      types.Add<uint16_t>(prepared->ParameterIds().size());
      for (const uint32_t id : prepared->ParameterIds()) types.Add(id);
    }
    if (columns) return AppendRowDescription(channel_.out, *columns, {});
    Message(channel_.out, 'n');
  }

  /// One that may have rows is started, since only then does DuckDB know every type.
  void DescribePortal(const std::shared_ptr<Portal>& portal) {
    const Statement& statement = portal->ItsStatement();
    const bool is_query = statement.As<command::Query>() != nullptr && statement.MayReturnRows();
    if (is_query || statement.As<command::Fetch>() != nullptr) executor_.Start(portal, false);
    if (portal->rows && portal->rows->Meter() != executor_.portals.UnnamedMeter()) executor_.Settle();
    if (!HasDataRows(*portal)) {
      Message(channel_.out, 'n');  // NOLINT(bugprone-unused-raii): it has no body
      return;
    }
    AppendRowDescription(channel_.out, portal->rows->Columns(), portal->formats);
    portal->is_described = true;
    portal->prepared->NoteShown(portal->rows->Columns());
  }

  Channel& channel_;
  const TimeLimits& limits_;
  Backend backend_;
  Executor executor_;
  Settings::Values reported_;
  bool is_skipping_ = false;
  std::optional<Clock::time_point> busy_since_;
};

}  // namespace

void ServeAnalyst(Channel& channel, const Startup& startup, const custody::Login& login, const TimeLimits& limits) {
  const std::shared_ptr<roles::RoleEngine> engine = login.database->Engine();
  Account account(login);
  const MemoryMeter::Scope everything(*account.Own());
  Session(channel, startup, login, *engine, account, limits).Run(startup);
}

}  // namespace duckseal::postgres

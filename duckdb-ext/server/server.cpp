// The server's main loop.

#include "server/server.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "allocators/allocation_guard.hpp"
#include "allocators/routed_heap.hpp"
#include "core/base/host_log.hpp"
#include "engine/row_function.hpp"
#include "server/config.hpp"
#include "server/dialect/pg_catalog/pg_catalog.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/fresh_start.hpp"
#include "server/heap_commit.hpp"
#include "server/memory.hpp"
#include "server/net/cancel_relay.hpp"
#include "server/net/client_connection.hpp"
#include "server/net/handshakes.hpp"
#include "server/net/tls_context.hpp"
#include "server/parties.hpp"
#include "server/spill_share.hpp"
#include "server/thread_pool.hpp"

namespace duckseal::server {
namespace {

using allocation_guard::Purpose;
using allocation_guard::ScopedPurpose;
using postgres::Clock;
using postgres::Startup;

constexpr std::chrono::milliseconds kTick{50};
constexpr std::chrono::seconds kDrainTime{30};
/// A new database has these until it is told to have none.
constexpr size_t kStartUpThreads = 4;
constexpr StopReason kShutdown{"57P01", "terminating connection because the server is shutting down"};

std::atomic<bool> must_stop{false};

void OnRequestToStop(void (*handler)(int)) {
  for (const int number : {SIGTERM, SIGINT}) static_cast<void>(std::signal(number, handler));
}

void NoteRequestToStop(int /*signal*/) { must_stop = true; }

class Server {
 public:
  Server(const Config& config, KeptAcrossLock start)
      : config_(config),
        listener_(start.listener),
        instance_(std::move(start.instance)),
        tls_(MakeTlsContext(instance_)),
        parties_(config, instance_, std::move(start.parties), start.carrying_key),
        heap_commit_(config.heap_to_commit),
        analyst_threads_(config.capacity.max_connections + heap_commit_.ThreadsNeeded(), BeginAnalystThread) {
    parties_.OfferCertificatesIn(tls_.get());
  }

  [[noreturn]] void Run() {
    PrepareForWorkers(kStartUpThreads);
    OpenReserves(config_.capacity.max_connections, config_.machine.memory);
    parties_.Start();
    LogToHost("listening on " + config_.host + ":" + std::to_string(config_.port) + ", locked, as instance " +
              instance_.Name().substr(0, 16));
    if (!instance_.IsAttested())
      LogToHost("NOT ATTESTED: there is no SGX, TDX or SEV-SNP here, so the host can read everything");

    Handshakes handshakes(listener_, tls_.get(),
                          [this](auto& socket, const Startup& startup) { Receive(socket, startup); });
    while (!must_stop && !parties_.HasLock()) {
      Work(handshakes, kTick);
      heap_commit_.Tick(analyst_threads_);
    }
    // The next program would not know of a request that comes from here on, so that ends this one at once.
    if (!must_stop) OnRequestToStop(SIG_DFL);
    if (!must_stop) StartAfresh();
    parties_.AnnounceDrain();
    handshakes.StopListening();
    Drain(handshakes);
    parties_.Stop();
    ScratchSpace::LeaveNothingBehind();
    LogToHost("stopped; the keys are wiped");
    _exit(0);
  }

 private:
  [[noreturn]] void StartAfresh() noexcept {
    try {
      const Secret carrying_key = RandomKey();
      fresh_start_.Begin(listener_, instance_, parties_.HandOver(carrying_key), carrying_key);
    } catch (const std::exception&) {
      _exit(1);  // That wipes the keys just as well.
    }
  }

  void Receive(std::unique_ptr<Socket>& socket, const Startup& startup) {
    if (startup.kind == Startup::Kind::kCancel) {
      if (!parties_.Cancel(startup.cancel_key) && !startup.was_passed_on) relay_.PassOn(socket, startup.cancel_key);
      return;
    }
    if (must_stop) throw SqlError("57P03", "the server is shutting down");
    if (startup.kind != Startup::Kind::kSession || socket->PeerCertificate() == nullptr) {
      // pg_isready and load balancers tell the two apart.
      if (!parties_.IsAnyReady()) throw SqlError("57P03", "the server is locked, or still loading");
      throw SqlError("28000",
                     "this server needs TLS with a client certificate. `duckseal attest` prints the connection string");
    }
    const Parties::Peer peer = parties_.Recognise(*socket);
    const auto owner_version = startup.parameters.find(custody::kOwnerParameter);
    if (owner_version == startup.parameters.end()) return LogInAnalyst(socket, peer, startup);
    if (peer.party == nullptr || peer.member.kind == PartyMember::Kind::kUser) {
      throw SqlError("42501", "only the data owner may do that. This server may have another owner");
    }
    const auto client = std::make_shared<ClientConnection>(std::move(socket));
    owner_clients_.push_back(client);
    try {
      peer.party->handler.Admit(peer.member);
    } catch (const SqlError& error) {
      return client->Refuse(error);
    }
    peer.party->threads.Run(
        [peer, client, version = owner_version->second] { peer.party->handler.Serve(*client, peer.member, version); });
  }

  /// There is a thread for each login, so an analyst who gets one does not wait.
  void LogInAnalyst(std::unique_ptr<Socket>& socket, const Parties::Peer& peer, const Startup& startup) {
    if (socket->IsInReserve()) throw SqlError("53200", "the server is short of memory. Try again later");
    const ScopedPurpose for_analyst(Purpose::kAnalyst);
    allocation_guard::RenewAllowance();
    const auto client = std::make_shared<ClientConnection>(std::move(socket));
    clients_.push_back(client);
    std::shared_ptr<const custody::Login> login;
    try {
      login = parties_.LogIn(*client, peer, postgres::Settings::WantedAtStart(startup.parameters)["role"]);
    } catch (const SqlError& error) {
      return client->Refuse(error);
    }
    analyst_threads_.Run([this, client, login = std::move(login), startup]() mutable {
      client->Serve([&] {
        const auto taken = std::move(login);
        postgres::ServeAnalyst(*client, startup, *taken, config_.time_limits);
      });
      login.reset();
      routed_heap::GiveUpThreadsPages();
    });
  }

  void Work(Handshakes& handshakes, std::chrono::milliseconds time) {
    AttendConnections(handshakes, time);
    parties_.EndWhatHasRunOut();
  }

  void AttendConnections(Handshakes& handshakes, std::chrono::milliseconds time) {
    const ScopedPurpose for_anyone(Purpose::kHandshake);
    try {
      handshakes.Work(time);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): one caller is lost, and the rest go on
    }
    relay_.Tick();
    const auto tick = [](const std::weak_ptr<ClientConnection>& watched) {
      const std::shared_ptr<ClientConnection> client = watched.lock();
      if (client) client->Tick();
      return !client;
    };
    clients_.remove_if(tick);
    owner_clients_.remove_if(tick);
  }

  /// Lets running queries end, but does not wait for one that has been cut off.
  void Drain(Handshakes& handshakes) {
    const auto deadline = Clock::now() + kDrainTime;
    for (bool is_busy = true; is_busy && !parties_.HasLock();) {
      is_busy = false;
      for (const std::weak_ptr<ClientConnection>& watched : clients_) {
        const std::shared_ptr<ClientConnection> client = watched.lock();
        if (!client || client->IsCutOff()) continue;
        is_busy = true;
        if (Clock::now() < deadline) {
          client->EndIfIdle(kShutdown);
        } else {
          client->End(kShutdown);
        }
      }
      Work(handshakes, std::chrono::milliseconds(10));
    }
  }

  const Config& config_;
  const int listener_;
  const attestation::InstanceKey instance_;
  const TlsContext tls_;
  FreshStart fresh_start_;
  Parties parties_;
  /// Only the main thread touches these lists. The owner's service stays connected, so a drain does not wait for it.
  std::list<std::weak_ptr<ClientConnection>> clients_;
  std::list<std::weak_ptr<ClientConnection>> owner_clients_;
  CancelRelay relay_;
  HeapCommit heap_commit_;
  ThreadPool analyst_threads_;
};

[[noreturn]] void Serve(Config config) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  OnRequestToStop(NoteRequestToStop);
  BeginOwnerThread();  // This one ends a lease, and carries out a lock.
  SetThreadStacks();
  // Before the log takes its reserve: a kill or a lock may have left a scratch file that fills the disk.
  ScratchSpace::PrepareFolder(config.capacity.resources.spill_folder);
  std::optional<KeptAcrossLock> start = KeptAcrossLock::Receive();
  if (start) {
    ScrubFreeMemory(config.memory_to_scrub);
  } else {
    start.emplace();
    start->instance = attestation::InstanceKey::Generate(attestation::FindAttester().get(), config.PartyNames());
    start->parties.resize(config.parties.size());
    start->listener = Listen(config.host, config.port);
  }
  config.capacity.resources.machine = new Machine(config.machine);  // Its threads end only with the program.
  Server(config, std::move(*start)).Run();
}

}  // namespace

void RegisterServe(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state) {
  constexpr uint64_t kLargestConfig = uint64_t{1} << 20U;
  const auto serve = [state](cxx::Context& context,
                             const RowFunction::Arguments& arguments) -> std::vector<RowFunction::Row> {
    Config config = Config::Parse(ReadWholeFile(context, arguments[0], kLargestConfig).Reveal());
    if (const char* address = std::getenv("DUCKSEAL_LISTEN")) config.MoveTo(address);
    if (config.NeedsGateway()) UseGateway(context, config.TicketPath(std::getenv("DUCKSEAL_GATEWAY")));
    roles::Resources& resources = config.capacity.resources;
    resources.host_state = state.get();
    resources.add_pg_catalog_functions = postgres::AddPgCatalogFunctions;
    resources.add_pg_catalog = postgres::AddPgCatalog;
    resources.add_meaning = postgres::AddPostgresMeaning;
    if (!resources.spill_limit) resources.spill_limit = SpillShare(resources.spill_folder, config.machine.roles);
    Serve(std::move(config));
  };
  RowFunction{"duckseal_serve", {"config"}, {{"never", "BOOLEAN"}}, serve}.Register(extension, factory);
}

}  // namespace duckseal::server

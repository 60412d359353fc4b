// The server's main loop, behind `CALL duckseal_serve(config)`. What it prints goes to the host, so it prints no SQL,
// data, key or user name.

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <list>
#include <system_error>
#include <thread>

#include "server/identity.hpp"
#include "server/session.hpp"
#include "sql/row_function.hpp"

namespace duckseal::server {
namespace {

constexpr std::chrono::seconds kHandshakeTime{10};
constexpr std::chrono::seconds kDrainTime{30};
constexpr int kTickMilliseconds = 100;
constexpr Link::Reason kShutdown{"57P01", "terminating connection because the server is shutting down"};

volatile std::sig_atomic_t must_stop = 0;

int Listen(const Config& config) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(config.port);
  if (getaddrinfo(config.host.c_str(), port.c_str(), &hints, &found) != 0) throw Error("`listen` is not an IP address");
  const Owned<addrinfo, freeaddrinfo> address(found);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 256) != 0) {
    throw Error("cannot listen on " + config.host + ":" + port + ": " + std::generic_category().message(errno) +
                ". Stop what uses that port, or change `listen`");
  }
  return listener;
}

class Server {
 public:
  explicit Server(Config config)
      : config_(std::move(config)), identity_(config_.owner), keeper_(config_, identity_.Instance()) {}

  /// Never returns to DuckDB's shell, which would go on to whatever the host supplies next.
  [[noreturn]] void Run() {
    const int listener = Listen(config_);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    for (const int number : {SIGTERM, SIGINT}) static_cast<void>(std::signal(number, [](int) { must_stop = 1; }));
    std::cout << "duckseal: listening on " << config_.host << ":" << config_.port << ", locked, as instance "
              << identity_.Instance().substr(0, 16) << "\n"
              << (identity_.IsAttested()
                      ? ""
                      : "duckseal: NOT ATTESTED: there is no SGX here, so the host can read everything\n")
              << std::flush;
    while (must_stop == 0) {
      pollfd waiting{listener, POLLIN, 0};
      if (poll(&waiting, 1, kTickMilliseconds) > 0) Accept(listener);
      Watch();
    }
    close(listener);
    Drain();
    std::cout << "duckseal: stopped; the keys are wiped" << std::endl;
    _exit(0);
  }

 private:
  struct Client {
    explicit Client(int socket) : link(socket) {}
    Link link;
    std::thread thread;
    std::atomic<bool> is_done{false};
  };

  void Accept(int listener) {
    const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) return;
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Watch();
    try {
      Client& client = clients_.emplace_back(socket);
      client.link.EndAfter(kHandshakeTime, {"08006", "the handshake took too long"});
      if (clients_.size() <= config_.max_connections + config_.spare_connections) {
        client.thread = std::thread(&Server::Serve, this, std::ref(client));
        return;
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no thread or no memory, so it is turned away too
    }
    std::string refusal;
    AppendError(refusal, "FATAL", "53300", "the server has all the connections that it allows. Try again later");
    send(socket, refusal.data(), refusal.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (!clients_.empty() && !clients_.back().thread.joinable()) clients_.pop_back();
  }

  void Watch() {
    clients_.remove_if([](Client& client) {
      client.link.Tick();
      if (client.is_done) client.thread.join();
      return !client.thread.joinable();
    });
  }

  void Drain() {
    const auto deadline = Clock::now() + kDrainTime;
    while (!clients_.empty() && Clock::now() < deadline + kHandshakeTime) {
      for (Client& client : clients_)
        Clock::now() < deadline ? client.link.EndIfIdle(kShutdown) : client.link.End(kShutdown);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      Watch();
    }
    if (clients_.empty()) keeper_.Lock();  // Otherwise a query ignores its interrupt, and the exit has to do.
  }

  void Converse(Link& link) {
    Startup startup = link.ReadStartup();
    if (startup.kind == Startup::Kind::kGssEncryption) {
      link.out += 'N';
      link.Flush();
      startup = link.ReadStartup();
    }
    if (startup.kind == Startup::Kind::kTls) {
      link.StartTls(identity_.Context());
      startup = link.ReadStartup();
    }
    if (startup.kind == Startup::Kind::kCancel) return keeper_.Cancel(startup.cancel_key);
    const std::string peer = link.PeerFingerprint();
    if (startup.kind != Startup::Kind::kSession || peer.empty()) {
      throw SqlError("28000",
                     "this server needs TLS with a client certificate. `duckseal attest` prints the connection string");
    }
    if (startup.parameters.count("duckseal_owner") == 0) return ServeAnalyst(config_, keeper_, link, startup);
    if (peer != identity_.OwnerFingerprint()) throw SqlError("42501", "only the data owner may do that");
    ServeOwner(keeper_, link);
  }

  void Serve(Client& client) {
    Link& link = client.link;
    try {
      try {
        Converse(link);
      } catch (const SqlError& error) {
        AppendError(link.out, "FATAL", error.state, error.what());
      } catch (const Disconnected&) {
        if (const auto reason = link.Ending()) AppendError(link.out, "FATAL", reason->state, reason->message);
      } catch (const std::exception&) {  // A message may be half built.
        link.out.clear();
        AppendError(link.out, "FATAL", "53200",
                    "the server could not go on with this connection; it may be short of memory");
      }
      link.Flush();
    } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
    }
    link.Finish();
    client.is_done = true;
  }

  const Config config_;
  const Identity identity_;
  Keeper keeper_;
  /// Only the main thread touches the list.
  std::list<Client> clients_;
};

}  // namespace
}  // namespace duckseal::server

void duckseal::RegisterServe(cxx::Extension& extension, cxx::Factory& factory) {
  constexpr uint64_t kLargestConfig = uint64_t{1} << 20U;
  const auto serve = [](cxx::Context& context,
                        const RowFunction::Arguments& arguments) -> std::vector<RowFunction::Row> {
    server::Server(server::Config::Parse(ReadWholeFile(context, arguments[0], kLargestConfig).Reveal())).Run();
  };
  RowFunction{"duckseal_serve", {"config"}, {{"never", "BOOLEAN"}}, serve}.Register(extension, factory);
}

#include "core/gateway/client.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::gateway {
namespace {

using Json = nlohmann::json;

constexpr int kMostAttempts = 3;

std::mutex current_mutex;
std::shared_ptr<Client> current;

const char* NameOf(Mode mode) {
  constexpr std::array<const char*, 4> kNames = {"cached", "anew", "whole", "uncached"};
  return kNames.at(static_cast<size_t>(mode));
}

}  // namespace

void Client::Use(Ticket ticket) {
  const std::lock_guard lock(current_mutex);
  current = std::make_shared<Client>(std::move(ticket));
}

std::shared_ptr<Client> Client::Serving(std::string_view path) {
  const std::lock_guard lock(current_mutex);
  if (!current) return nullptr;
  const auto has_path = [&](const std::string& root) {
    return StartsWith(path, root) && StartsWith(path.substr(root.size()), "/");
  };
  const std::vector<std::string>& roots = current->ticket_.roots;
  return std::any_of(roots.begin(), roots.end(), has_path) ? current : nullptr;
}

std::string Client::AskForAtMost(Json request, uint64_t largest) {
  std::string body;
  Ask(std::move(request), [&](Stream& stream, uint64_t number) { body = ReceiveAtMost(stream, number, largest); });
  return body;
}

Opening Client::Open(const std::string& path, Mode mode) {
  return Opening::Parse(AskForAtMost({{"ask", "open"}, {"path", path}, {"mode", NameOf(mode)}}, kLargestOpening));
}

void Client::Read(const std::string& path, Mode mode, uint64_t version, Span wanted, char* out,
                  const std::vector<Span>& ahead) {
  Json ranges = Json::array({{wanted.start, wanted.end}});
  for (const Span& range : ahead) ranges.push_back({range.start, range.end});
  Ask({{"ask", "read"}, {"path", path}, {"mode", NameOf(mode)}, {"version", version}, {"ranges", ranges}},
      [&](Stream& stream, uint64_t number) { ReceiveExactly(stream, number, out, wanted.Size()); });
}

void Client::Expect(const std::vector<std::string>& paths) { AskForAtMost({{"ask", "expect"}, {"paths", paths}}, 0); }

std::vector<std::string> Client::Glob(const std::string& pattern) {
  return ParseListing(AskForAtMost({{"ask", "list"}, {"path", pattern}}, kLargestListing));
}

void Client::Purge(const std::string& path, uint64_t revision) {
  AskForAtMost({{"ask", "purge"}, {"path", path}, {"revision", revision}}, 0);
}

void Client::WriteLog(const std::string& path, uint64_t offset, Bytes bytes) {
  const auto turn = Connection::Clock::now().time_since_epoch().count();  // Unlike a count, it outlasts a lock.
  AskForAtMost({{"ask", "write_log"}, {"path", path}, {"offset", offset}, {"bytes", Base64(bytes)}, {"turn", turn}}, 0);
}

void Client::SyncLog(const std::string& path) { AskForAtMost({{"ask", "sync_log"}, {"path", path}}, 0); }

std::vector<std::string> Client::ListLogs(const std::string& folder) {
  return ParseListing(AskForAtMost({{"ask", "list_logs"}, {"path", folder}}, kLargestListing));
}

std::string Client::ReadLog(const std::string& path, uint64_t offset, uint64_t most) {
  return AskForAtMost({{"ask", "read_log"}, {"path", path}, {"offset", offset}, {"size", most}}, most);
}

std::unique_ptr<Connection> Client::TakeIdle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

/// A connection is used again only after a whole reply, so nothing of a bad one reaches another request.
void Client::Ask(Json request, const Receiver& receive) {
  const auto deadline = Connection::Clock::now() + std::chrono::seconds(ticket_.seconds);
  const uint64_t number = ++last_number_;
  request["number"] = number;
  request["pass"] = ticket_.pass;
  const std::string line = request.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  for (int attempt = 1;; attempt++) {
    try {
      std::unique_ptr<Connection> connection = attempt == 1 ? TakeIdle() : nullptr;
      const bool is_new = connection == nullptr;
      if (is_new) connection = std::make_unique<Connection>();
      connection->SetDeadline(deadline);
      if (is_new) connection->Connect(ticket_.port);
      connection->Send(line);
      receive(*connection, number);
      const std::lock_guard lock(mutex_);
      return idle_.push_back(std::move(connection));
    } catch (const Closed&) {
      if (attempt == kMostAttempts) throw;
    }
  }
}

}  // namespace duckseal::gateway

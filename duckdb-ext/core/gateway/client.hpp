#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "core/base/io.hpp"
#include "core/gateway/connection.hpp"

namespace duckseal::gateway {

/// What the gateway may answer an `open` with.
enum class Mode : uint8_t {
  /// What its cache has. For a file that a catalog lists, where anything out of date would be noticed.
  kCached,
  /// The same, after it has dropped all that it had of the file.
  kAnew,
  /// What the bucket has now. It fetches all of it at once, and again only when that has changed. For a catalog.
  kWhole,
  /// What the bucket has now, and none of it is kept. Such a file may be plaintext.
  kUncached,
};

/// The process's gateway: a program on the host that fetches byte ranges from buckets. Any thread may use it.
class Client {
 public:
  explicit Client(Ticket ticket) : ticket_(std::move(ticket)) {}

  /// From now on, files under the ticket's roots come from that gateway.
  static void Use(Ticket ticket);
  /// Null if the path is under none of the roots.
  static std::shared_ptr<Client> Serving(std::string_view path);

  Opening Open(const std::string& path, Mode mode);
  /// The gateway starts to fetch the ranges in `ahead` too.
  void Read(const std::string& path, Mode mode, uint64_t version, Span wanted, char* out,
            const std::vector<Span>& ahead);
  /// Has it start on what an `open` of each would need.
  void Expect(const std::vector<std::string>& paths);
  std::vector<std::string> Glob(const std::string& pattern);
  /// Has it empty its cache, once for each revision of the catalog at `path`.
  void Purge(const std::string& path, uint64_t revision);

  /// For a virtual machine's audit folder. After a write, the file ends with `bytes`.
  void WriteLog(const std::string& path, uint64_t offset, Bytes bytes);
  void SyncLog(const std::string& path);
  std::vector<std::string> ListLogs(const std::string& folder);
  std::string ReadLog(const std::string& path, uint64_t offset, uint64_t most);

 private:
  using Receiver = std::function<void(Stream&, uint64_t number)>;

  void Ask(nlohmann::json request, const Receiver& receive);
  /// Returns the reply's body.
  std::string AskForAtMost(nlohmann::json request, uint64_t largest);
  std::unique_ptr<Connection> TakeIdle();

  const Ticket ticket_;
  std::atomic<uint64_t> last_number_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace duckseal::gateway

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/gateway/client.hpp"

namespace duckseal::gateway {

/// An object in a bucket. Any number of threads may read it.
class RemoteFile final : public ByteSource {
 public:
  /// Null if there is no such object. Throws if no gateway serves the path.
  static std::unique_ptr<RemoteFile> Open(const std::string& path, Mode mode);
  /// Fetches all of it at once, so that it cannot change under its reader. For a catalog.
  static std::unique_ptr<RemoteFile> OpenWhole(const std::string& path, uint64_t largest);

  RemoteFile(std::shared_ptr<Client> client, std::string path, Mode mode);

  uint64_t Size() const override { return opening_.size; }
  void Read(char* out, uint64_t size, uint64_t offset) override;

  uint64_t Version() const { return opening_.version; }
  /// Where the object may be moved to while it is open. Call it before the first read.
  void MayMoveTo(std::string path) { moved_path_ = std::move(path); }
  /// These go along with the next read.
  void Expect(const std::vector<Span>& ranges);
  /// For bytes that failed a check: has the gateway drop what it has of the file. Returns false if that cannot help.
  bool Forget();

 private:
  void Fetch(char* out, Span wanted);
  /// Null unless the object is at `moved_path_` now.
  RemoteFile* Follow();

  const std::shared_ptr<Client> client_;
  const std::string path_;
  const Mode mode_;
  Opening opening_;
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> is_forgotten_{false};
  std::mutex mutex_;
  std::vector<Span> expected_;
  std::string moved_path_;
  std::unique_ptr<RemoteFile> moved_;
};

}  // namespace duckseal::gateway

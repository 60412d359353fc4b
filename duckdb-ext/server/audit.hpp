#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/host_file.hpp"
#include "crypto/secret.hpp"

namespace duckseal::server {

/// A hash chain of records that only the owner can read. docs/formats.md describes the file.
class AuditLog {
 public:
  AuditLog(std::string folder, std::string instance) : folder_(std::move(folder)), instance_(std::move(instance)) {}

  /// Null wipes the key. The chain goes on when there is one again.
  void SetKey(SharedSecret key);
  /// Throws if the record cannot be written, so that what it records does not happen.
  void Record(const std::map<std::string, std::string>& fields);

 private:
  std::string folder_;
  std::string instance_;
  std::mutex mutex_;
  SharedSecret key_;
  std::optional<HostFile> file_;
  uint64_t count_ = 0;
  std::string previous_;
};

}  // namespace duckseal::server

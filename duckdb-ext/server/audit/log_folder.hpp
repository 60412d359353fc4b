#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::audit {

/// Where the host keeps one instance's log, beside those of others. It gets only ciphertext, and whoever reads that
/// checks its chain.
class LogFolder {
 public:
  /// `path` is a folder of the host's, or one that the gateway serves.
  static std::unique_ptr<LogFolder> Open(const std::string& path, const std::string& instance);
  virtual ~LogFolder() = default;

  /// One thread at a time. If it throws, the log ends at `offset`, as far as the host allows.
  virtual void WriteLog(Bytes bytes, uint64_t offset) = 0;
  /// Returns once the host has all that was written on its disk. Another thread may write meanwhile.
  virtual void SyncLog() = 0;
  virtual void WriteKeys(Bytes sealed_keys) = 0;

  /// The logs and sealed keys of all instances.
  std::vector<std::string> List() const;
  /// At most 1 MiB, and nothing at the end of the file.
  std::string Read(const std::string& name, uint64_t offset) const;

 protected:
  static constexpr uint64_t kPieceSize = uint64_t{1} << 20U;

 private:
  virtual std::vector<std::string> AllNames() const = 0;
  virtual std::string ReadPiece(const std::string& name, uint64_t offset) const = 0;
};

}  // namespace duckseal::audit

#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/crypto/secret.hpp"
#include "server/audit/log_folder.hpp"

namespace duckseal::audit {

using Fields = std::map<std::string, std::string>;

/// For a field that has texts by name, or names by table. It stands in the record as JSON text.
std::string AsField(const Fields& texts);
std::string AsField(const std::map<std::string, std::set<std::string>>& names);

/// How far a log has come. It holds nothing secret.
struct Position {
  uint64_t records = 0;
  /// The SHA-256 of the last record.
  std::string last_hash;
  uint64_t file_size = 0;
  /// The end of the chain that the disk has not taken yet.
  std::string unwritten;
};

/// The end of what is on the disk.
struct Head {
  uint64_t records = 0;
  std::string last_hash;
};

/// A hash chain of records that only the owner can read. docs/reference/formats.md describes the file.
class AuditLog {
 public:
  AuditLog(const std::string& folder, const std::string& instance, Position position);

  void SetKey(SharedSecret key);
  /// Puts the log's key beside it, as the owner has sealed that for auditors. Returns why it could not.
  std::optional<std::string> LeaveForAuditors(Bytes sealed_keys) const;
  const LogFolder& Folder() const { return *folder_; }
  /// Returns the record's number once it is on disk. Throws otherwise, so that what it records does not happen.
  uint64_t Record(const Fields& fields);
  /// For what must happen whatever the disk does: taking access away, or what has happened already. It does not wait
  /// for a sync. If the record cannot be written, it goes before the next one that can, and the reason is returned.
  std::optional<std::string> RecordWhenPossible(const Fields& fields);
  /// Writes and syncs what `RecordWhenPossible` left. Gives nothing if the disk does not allow it, or there is no
  /// record.
  std::optional<Head> CatchUp();
  /// Wipes the key, so that no record follows.
  Position Close();

 private:
  Position Extended(const Fields& fields) const;
  void Write(Position& position);
  void Sync(uint64_t size);

  const std::unique_ptr<LogFolder> folder_;
  const std::string header_;

  std::mutex mutex_;
  SharedSecret key_;
  Position position_;
  std::atomic<uint64_t> written_size_{0};

  /// Not `mutex_`, so that one sync serves all the records that came in meanwhile.
  std::mutex sync_mutex_;
  uint64_t synced_size_ = 0;
};

}  // namespace duckseal::audit

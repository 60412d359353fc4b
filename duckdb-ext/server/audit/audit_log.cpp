#include "server/audit/audit_log.hpp"

#include <ctime>
#include <nlohmann/json.hpp>

#include "core/base/sql_error.hpp"
#include "core/crypto/aes.hpp"

namespace duckseal::audit {
namespace {

std::string Dumped(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string AsField(const Fields& texts) { return Dumped(texts); }
std::string AsField(const std::map<std::string, std::set<std::string>>& names) { return Dumped(names); }

AuditLog::AuditLog(const std::string& folder, const std::string& instance, Position position)
    : folder_(LogFolder::Open(folder, instance)),
      header_("duckseal audit 1 " + instance + "\n"),
      position_(std::move(position)) {}

void AuditLog::SetKey(SharedSecret key) {
  const std::lock_guard lock(mutex_);
  key_ = std::move(key);
}

std::optional<std::string> AuditLog::LeaveForAuditors(Bytes sealed_keys) const try {
  folder_->WriteKeys(sealed_keys);
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

Position AuditLog::Extended(const Fields& fields) const {
  if (!key_) throw Error("the server is locked");
  nlohmann::json record = fields;
  record["host_time"] = std::time(nullptr);
  const std::string plain = Dumped(record);

  Position next = position_;
  if (next.records == 0) {
    next.unwritten = header_;
    next.last_hash = Sha256(header_);
  }
  std::string link;
  AppendBigEndian<uint64_t>(link, next.records);
  link += next.last_hash;
  const std::string sealed = link + Gcm(*key_).Seal(plain, header_ + link);
  AppendBigEndian<uint32_t>(next.unwritten, sealed.size());
  next.unwritten += sealed;
  next.last_hash = Sha256(sealed);
  next.records++;
  return next;
}

void AuditLog::Write(Position& position) {
  folder_->WriteLog(position.unwritten, position.file_size);
  position.file_size += position.unwritten.size();
  position.unwritten.clear();
  written_size_ = position.file_size;
}

void AuditLog::Sync(uint64_t size) {
  const std::lock_guard lock(sync_mutex_);
  if (synced_size_ >= size) return;
  const uint64_t written = written_size_;
  folder_->SyncLog();
  synced_size_ = written;
}

uint64_t AuditLog::Record(const Fields& fields) try {
  std::unique_lock lock(mutex_);
  Position next = Extended(fields);
  Write(next);
  position_ = std::move(next);
  const uint64_t size = position_.file_size;
  const uint64_t number = position_.records - 1;
  lock.unlock();
  Sync(size);
  return number;
} catch (const Error& error) {
  throw SqlError("58030",
                 std::string("nothing was run, because the audit record could not be written: ") + error.what());
}

std::optional<std::string> AuditLog::RecordWhenPossible(const Fields& fields) try {
  const std::lock_guard lock(mutex_);
  position_ = Extended(fields);
  Write(position_);
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

std::optional<Head> AuditLog::CatchUp() try {
  std::unique_lock lock(mutex_);
  if (position_.records == 0) return std::nullopt;
  Write(position_);
  const uint64_t size = position_.file_size;
  const Head head{position_.records, position_.last_hash};
  lock.unlock();
  Sync(size);
  return head;
} catch (const Error&) {
  return std::nullopt;  // The next record tries again, and reports it.
}

Position AuditLog::Close() {
  const std::lock_guard lock(mutex_);
  key_.reset();
  return position_;
}

}  // namespace duckseal::audit

#include "server/audit.hpp"

#include <fcntl.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "crypto/aes.hpp"
#include "server/wire.hpp"

namespace duckseal::server {

void AuditLog::SetKey(SharedSecret key) {
  const std::lock_guard lock(mutex_);
  key_ = std::move(key);
}

void AuditLog::Record(const std::map<std::string, std::string>& fields) try {
  nlohmann::json record = fields;
  record["host_time"] = std::time(nullptr);
  const std::string plain = record.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);

  const std::lock_guard lock(mutex_);
  if (!key_) throw Error("the server is locked");
  if (!file_) file_.emplace(folder_ + "/" + instance_ + ".log", O_WRONLY | O_CREAT | O_TRUNC);
  const std::string header = "duckseal audit 1 " + instance_ + "\n";
  std::string bytes = count_ == 0 ? header : "";
  std::string link;
  AppendBigEndian<uint64_t>(link, count_);
  link += count_ == 0 ? Sha256(header) : previous_;
  const std::string sealed = link + Gcm(*key_).Seal(plain, header + link);
  AppendBigEndian<uint32_t>(bytes, sealed.size());
  file_->Write(bytes + sealed);
  previous_ = Sha256(sealed);
  count_++;
} catch (const Error& error) {
  throw SqlError("58030",
                 std::string("nothing was run, because the audit record could not be written: ") + error.what());
}

}  // namespace duckseal::server

#pragma once

#include "server/audit/audit_log.hpp"
#include "server/custody/policy.hpp"
#include "server/pgwire/channel.hpp"

namespace duckseal::postgres {

/// What an analyst did, as the audit log takes it.
audit::Fields AuditFields(const char* event, const custody::User& user, const std::string& sql,
                          const std::vector<std::string>& parameters = {});

/// A statement that has its record in the audit log. It gets a second one, of how it ended.
class AuditedStatement {
 public:
  /// Throws unless the record is on disk.
  AuditedStatement(audit::AuditLog& log, const audit::Fields& fields) : log_(log), record_(log.Record(fields)) {}
  /// Without a call of `Conclude`, the client left the rest of the result, or lost its connection.
  ~AuditedStatement() { Conclude("abandoned"); }
  AuditedStatement(const AuditedStatement&) = delete;
  AuditedStatement& operator=(const AuditedStatement&) = delete;

  /// Only the first call counts.
  void Conclude(const char* outcome, const std::string& sqlstate = "") noexcept;

  /// Those sent, or changed.
  uint64_t rows = 0;

 private:
  audit::AuditLog& log_;
  const uint64_t record_;
  const Clock::time_point start_ = Clock::now();
  bool is_concluded_ = false;
};

}  // namespace duckseal::postgres

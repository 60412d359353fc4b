#pragma once

#include "server/dialect/backend.hpp"
#include "server/pgwire/channel.hpp"

namespace duckseal::postgres {

/// What an analyst did, as the audit log takes it.
audit::Fields AuditFields(const char* event, const Backend& backend, const std::string& sql,
                          const std::vector<std::string>& parameters = {});

/// A statement that has its record in the audit log. It gets further ones, of what it reads and of how it ended.
class AuditedStatement {
 public:
  /// Throws unless the record is on disk.
  AuditedStatement(const custody::Supervision& supervision, const audit::Fields& fields)
      : supervision_(supervision), records_(supervision.Record(fields)) {}
  /// Without a call of `Conclude`, the client left the rest of the result, or lost its connection.
  ~AuditedStatement() { Conclude("abandoned"); }
  AuditedStatement(const AuditedStatement&) = delete;
  AuditedStatement& operator=(const AuditedStatement&) = delete;

  /// Once it is planned, or has failed, and before the client gets a row or an error.
  void RecordReads(Backend& backend) const;
  /// Only the first call counts.
  void Conclude(const char* outcome, const std::string& sqlstate = "") noexcept;

  /// Those sent, or changed.
  uint64_t rows = 0;

 private:
  const custody::Supervision& supervision_;
  const custody::Supervision::Numbers records_;
  const Clock::time_point start_ = Clock::now();
  bool is_concluded_ = false;
};

}  // namespace duckseal::postgres

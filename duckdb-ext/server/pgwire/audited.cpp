#include "server/pgwire/audited.hpp"

namespace duckseal::postgres {

audit::Fields AuditFields(const char* event, const custody::User& user, const std::string& sql,
                          const std::vector<std::string>& parameters) {
  audit::Fields fields = {{"event", event}, {"user", user.name}, {"role", user.role}, {"sql", sql}};
  for (size_t i = 0; i < parameters.size(); i++) fields["$" + std::to_string(i + 1)] = parameters[i];
  return fields;
}

void AuditedStatement::Conclude(const char* outcome, const std::string& sqlstate) noexcept try {
  if (std::exchange(is_concluded_, true)) return;
  const auto duration = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start_);
  audit::Fields fields = {{"event", "outcome"},
                          {"of", std::to_string(record_)},
                          {"outcome", outcome},
                          {"rows", std::to_string(rows)},
                          {"microseconds", std::to_string(duration.count())}};
  if (!sqlstate.empty()) fields["sqlstate"] = sqlstate;
  log_.RecordWhenPossible(fields);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory; the statement's own record stands
}

}  // namespace duckseal::postgres

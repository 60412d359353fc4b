#include "server/pgwire/audited.hpp"

namespace duckseal::postgres {

audit::Fields AuditFields(const char* event, const Backend& backend, const std::string& sql,
                          const std::vector<std::string>& parameters) {
  const custody::User& user = backend.Login().user;
  audit::Fields fields = {{"event", event}, {"user", user.name}, {"role", user.role}, {"sql", backend.ForOwner(sql)}};
  if (backend.KeepsValuesToItself()) return fields;
  for (size_t i = 0; i < parameters.size(); i++) fields["$" + std::to_string(i + 1)] = parameters[i];
  return fields;
}

void AuditedStatement::RecordReads(Backend& backend) const {
  const ColumnsByTable reads =
      backend.With([](Backend::State& state) { return std::exchange(state.columns_read, {}); });
  if (!reads.empty()) supervision_.RecordReads(records_, reads, backend.Snapshot()->Beneath(reads));
}

void AuditedStatement::Conclude(const char* outcome, const std::string& sqlstate) noexcept try {
  if (std::exchange(is_concluded_, true)) return;
  const auto duration = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start_);
  audit::Fields fields = {{"event", "outcome"},
                          {"outcome", outcome},
                          {"rows", std::to_string(rows)},
                          {"microseconds", std::to_string(duration.count())}};
  if (!sqlstate.empty()) fields["sqlstate"] = sqlstate;
  supervision_.RecordEnd(records_, std::move(fields));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory; the statement's own record stands
}

}  // namespace duckseal::postgres

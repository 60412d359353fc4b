#include "server/dialect/pg_catalog/builtin_names.hpp"

#include <mutex>

#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

BuiltinNames& Learnt() {
  static BuiltinNames builtin_names;
  return builtin_names;
}

}  // namespace

void BuiltinNames::Learn(cxx::Connection& connection) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!Learnt().zones.empty()) return;
  // PostgreSQL reserves these, and DuckDB gives them a meaning without reserving them.
  BuiltinNames builtin_names{
      {}, {"user", "current_user", "current_date", "current_time", "current_timestamp", "current_role"}};
  for (const auto& row : TextRows(connection, "SELECT name FROM pg_timezone_names()"))
    builtin_names.zones[Lower(row[0])] = row[0];
  for (const auto& row : TextRows(connection, "FROM duckdb_keywords() WHERE keyword_category != 'unreserved'")) {
    builtin_names.keywords.insert(row[0]);
  }
  Learnt() = std::move(builtin_names);
}

const BuiltinNames& BuiltinNames::Get() { return Learnt(); }

std::string BuiltinNames::QuotedIfNeeded(const std::string& name) const {
  const bool is_plain = !name.empty() && !IsDigit(name[0]) && keywords.count(name) == 0 &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  return is_plain ? name : SqlName(name);
}

}  // namespace duckseal::postgres

#include "postgres/catalog/vocabulary.hpp"

#include <mutex>

#include "base/text.hpp"
#include "postgres/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

Vocabulary& Learnt() {
  static Vocabulary vocabulary;
  return vocabulary;
}

}  // namespace

void Vocabulary::Learn(cxx::Connection& connection) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!Learnt().zones.empty()) return;
  // PostgreSQL reserves these, and DuckDB gives them a meaning without reserving them.
  Vocabulary vocabulary{{},
                        {"user", "current_user", "current_date", "current_time", "current_timestamp", "current_role"}};
  for (const auto& row : TextRows(connection, "SELECT name FROM pg_timezone_names()"))
    vocabulary.zones[Lower(row[0])] = row[0];
  for (const auto& row : TextRows(connection, "FROM duckdb_keywords() WHERE keyword_category != 'unreserved'")) {
    vocabulary.keywords.insert(row[0]);
  }
  Learnt() = std::move(vocabulary);
}

const Vocabulary& Vocabulary::Get() { return Learnt(); }

std::string Vocabulary::QuotedIfNeeded(const std::string& name) const {
  const bool is_plain = !name.empty() && !IsDigit(name[0]) && keywords.count(name) == 0 &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  return is_plain ? name : SqlName(name);
}

}  // namespace duckseal::postgres

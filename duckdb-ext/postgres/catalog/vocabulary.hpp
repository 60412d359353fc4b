#pragma once

#include <set>

#include "postgres/time_zones.hpp"
#include "sql/api.hpp"

namespace duckseal::postgres {

/// Words that are the same in every instance of DuckDB.
struct Vocabulary {
  ZoneNames zones;
  /// Those that a name cannot be without quotes.
  std::set<std::string> keywords;

  /// Only the first call does anything. It comes before any analyst.
  static void Learn(cxx::Connection& connection);
  static const Vocabulary& Get();

  /// As `quote_ident` does.
  std::string QuotedIfNeeded(const std::string& name) const;
};

}  // namespace duckseal::postgres

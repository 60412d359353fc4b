#pragma once

#include <set>

#include "engine/api.hpp"
#include "server/dialect/time_zones.hpp"

namespace duckseal::postgres {

/// The names of DuckDB's time zones and keywords, which are the same in every database.
struct BuiltinNames {
  ZoneNames zones;
  /// Those that a name cannot be without quotes.
  std::set<std::string> keywords;

  /// Only the first call does anything. It comes before any analyst.
  static void Learn(cxx::Connection& connection);
  static const BuiltinNames& Get();

  /// As `quote_ident` does.
  std::string QuotedIfNeeded(const std::string& name) const;
};

}  // namespace duckseal::postgres

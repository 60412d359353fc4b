#pragma once

#include <map>
#include <optional>
#include <string>

namespace duckseal::postgres {

/// The names that DuckDB knows, by their lower case.
using ZoneNames = std::map<std::string, std::string>;

struct TimeZone {
  /// As SHOW gives it.
  std::string shown;
  std::string for_duckdb;

  /// Takes a name, a number of hours east, or an offset as POSIX writes it, where "UTC+3" is west of Greenwich.
  static std::optional<TimeZone> Find(const ZoneNames& names, std::string_view text);
};

/// The zone with an offset such as "+05:30" or "-8", in a form that TimeZone::Find takes.
std::string ZoneEastBy(std::string_view offset);

}  // namespace duckseal::postgres

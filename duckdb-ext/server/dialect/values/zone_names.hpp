#pragma once

// How PostgreSQL spells time zones and offsets. DuckDB counts `UTC+3` the other way, and takes some abbreviations for
// other places.

#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

constexpr int kLargestOffset = 16 * 3600 - 1;

/// Takes `[+-]hours[:minutes[:seconds]]`, and gives seconds.
std::optional<int> ParseOffset(Bytes text);
/// It needs the sign, and takes `+0530` too.
std::optional<int> ParseIsoOffset(Bytes text);
/// Takes any name and then an offset to the west, as in `UTC+3`. Gives seconds to the east.
std::optional<int> ParsePosixZone(Bytes text);

/// A zone as a timestamp's text or AT TIME ZONE names it.
struct WrittenZone {
  /// Of a zone with a fixed offset.
  std::optional<int> seconds_east;
  /// Of any other. Whether there is such a city is for DuckDB to say.
  std::string place;

  static std::optional<WrittenZone> Find(Bytes text);
  std::string ForDuckDb() const;
};

/// "CEST", or the like. DuckDB has none, so this knows those of much used zones since 1966, and throws for the rest.
std::string ZoneAbbreviation(Bytes place, int64_t year, int64_t seconds_east);

}  // namespace duckseal::postgres

#include "server/dialect/time_zones.hpp"

#include <cmath>

#include "core/base/text.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/zone_names.hpp"

namespace duckseal::postgres {
namespace {

std::string ShortOffset(int seconds) {
  const std::string text = OffsetText(seconds);
  return seconds % 3600 == 0 ? text.substr(0, 3) : text;
}

std::string PosixName(int seconds_east) {
  return "<" + ShortOffset(seconds_east) + ">" + (seconds_east == 0 ? "-00" : ShortOffset(-seconds_east));
}

}  // namespace

std::optional<TimeZone> TimeZone::Find(const ZoneNames& names, std::string_view text) {
  if (const auto named = names.find(Lower(text)); named != names.end()) return TimeZone{named->second, named->second};
  if (const auto hours = Decimal::Parse(text)) {
    if (hours->whole.size() > 2 || hours->fraction.size() > 6) return std::nullopt;
    const auto seconds = static_cast<int>(std::lround(std::stod(hours->Text()) * 3600));
    if (std::abs(seconds) > kLargestOffset) return std::nullopt;
    return TimeZone{PosixName(seconds), "GMT" + OffsetText(seconds)};
  }
  const std::optional<int> seconds_east = ParsePosixZone(text);
  if (!seconds_east) return std::nullopt;
  return TimeZone{Upper(text), "GMT" + OffsetText(*seconds_east)};
}

std::string ZoneEastBy(std::string_view offset) {
  const std::optional<int> seconds = ParseOffset(offset);
  if (!seconds) throw SqlError("22023", Quoted(offset) + " is not an offset from UTC, such as '+05:30'");
  return PosixName(*seconds);
}

}  // namespace duckseal::postgres

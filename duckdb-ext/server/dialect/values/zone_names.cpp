#include "server/dialect/values/zone_names.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

/// Each offset is followed by the abbreviations that mean it.
constexpr Bytes kAbbreviations =
    "-10 hst -9 akst -8 akdt pst -7 pdt mst -6 mdt cst -5 cdt est cot pet -4 edt ast -3:30 nst -3 adt brt -2:30 ndt "
    "-2 brst +0 utc gmt ut uct z zulu wet +1 bst cet met mez wat +2 cest mest mesz eet ist sast +3 eest eat idt +5 pkt "
    "+5:45 npt +7 ict +8 hkt awst myt pht +9 jst kst +9:30 acst +10 aest +10:30 acdt +11 aedt +12 nzst +13 nzdt";
constexpr Bytes kAreas =
    " africa america antarctica arctic asia atlantic australia brazil canada chile etc europe indian mexico pacific "
    "us ";
constexpr Bytes kPlacesWithoutArea =
    " cst6cdt cuba egypt eire est5edt gb gb-eire greenwich hongkong iceland iran israel jamaica japan kwajalein libya "
    "mst7mdt navajo nz nz-chat poland portugal prc pst8pdt roc rok singapore turkey universal w-su ";

struct AbbreviatedPlaces {
  /// Each after its offset. Without any, the offset stands for itself.
  Bytes abbreviations;
  Bytes places;
};
constexpr std::array<AbbreviatedPlaces, 24> kAbbreviatedPlaces = {{
    {"+0 UTC", " utc etc/utc "},
    {"+0 GMT +1 BST", " gmt etc/gmt europe/london "},
    {"+0 GMT +1 IST", " europe/dublin "},
    {"+1 CET +2 CEST",
     " cet europe/amsterdam europe/belgrade europe/berlin europe/brussels europe/budapest europe/copenhagen "
     "europe/madrid europe/oslo europe/paris europe/prague europe/rome europe/stockholm europe/vienna europe/warsaw "
     "europe/zurich "},
    {"+2 EET +3 EEST", " africa/cairo europe/athens europe/bucharest europe/helsinki europe/sofia "},
    {"+1 WAT +2 SAST +3 EAT", " africa/johannesburg africa/lagos africa/nairobi "},
    {"+2 IST +3 IDT", " asia/jerusalem "},
    {"+5:30 IST", " asia/calcutta asia/kolkata "},
    {"+7 WIB", " asia/jakarta "},
    {"+8 CST +9 CDT", " asia/shanghai asia/taipei "},
    {"+8 HKT +9 HKST", " asia/hong_kong "},
    {"+9 JST", " asia/tokyo "},
    {"+9 KST +10 KDT", " asia/seoul "},
    {"+8 AWST +9 AWDT +9:30 ACST +10:30 ACDT +10 AEST +11 AEDT",
     " australia/adelaide australia/brisbane australia/melbourne australia/perth australia/sydney "},
    {"+10 AEST +10:30 +1030 +11 +11 +11:30 +1130", " australia/lord_howe "},
    {"+12 NZST +13 NZDT", " pacific/auckland "},
    {"-10 HST", " pacific/honolulu "},
    {"-8 PST -7 PDT", " america/los_angeles america/vancouver us/pacific "},
    {"-7 MST -6 MDT", " america/denver america/edmonton america/phoenix us/mountain "},
    {"-6 CST -5 CDT", " america/chicago america/mexico_city america/winnipeg us/central "},
    {"-5 EST -4 EDT", " america/detroit america/new_york america/toronto us/eastern "},
    {"-4 AST -3 ADT", " america/halifax america/puerto_rico "},
    {"", " america/argentina/buenos_aires america/bogota america/lima america/santiago america/sao_paulo "},
    {"", " asia/bangkok asia/dhaka asia/dubai asia/kathmandu asia/singapore "},
}};
constexpr int kFirstAbbreviatedYear = 1966;

/// `words` has a space on both sides of each.
bool IsAmong(Bytes words, const std::string& word) {
  return word.find(' ') == std::string::npos && words.find(" " + word + " ") != Bytes::npos;
}

std::optional<int> AbbreviatedOffset(Bytes name) {
  static const std::map<Bytes, int> kOffsets = [] {
    std::map<Bytes, int> offsets;
    int offset = 0;
    for (const Bytes word : Split(kAbbreviations, ' ')) {
      const std::optional<int> next = ParseOffset(word);
      offset = next.value_or(offset);
      if (!next) offsets[word] = offset;
    }
    return offsets;
  }();
  const auto found = kOffsets.find(name);
  return found == kOffsets.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<int> ParseOffset(Bytes text) {
  const int sign = StartsWith(text, "-") ? -1 : 1;
  if (sign < 0 || StartsWith(text, "+")) text.remove_prefix(1);
  int seconds = 0;
  int unit = 3600;
  for (const Bytes part : Split(text, ':')) {
    const uint64_t count = ParseUnsigned(part).value_or(UINT64_MAX);
    if (count > 59 || unit == 0) return std::nullopt;
    seconds += static_cast<int>(count) * unit;
    unit /= 60;
  }
  return seconds > kLargestOffset ? std::nullopt : std::optional(sign * seconds);
}

std::optional<int> ParseIsoOffset(Bytes text) {
  if (!StartsWith(text, "+") && !StartsWith(text, "-")) return std::nullopt;
  const bool lacks_colon = text.size() > 3 && text.find(':') == Bytes::npos;
  return lacks_colon ? ParseOffset(std::string(text).insert(text.size() - 2, ":")) : ParseOffset(text);
}

std::optional<int> ParsePosixZone(Bytes text) {
  const size_t start = StartsWith(text, "<") ? text.find('>') + 1 : text.find_first_of("+-0123456789");
  const std::optional<int> seconds_west = start < text.size() ? ParseOffset(text.substr(start)) : std::nullopt;
  return seconds_west ? std::optional(-*seconds_west) : std::nullopt;
}

std::optional<WrittenZone> WrittenZone::Find(Bytes text) {
  const std::string name = Lower(text);
  if (const std::optional<int> offset = AbbreviatedOffset(name)) return WrittenZone{offset, ""};
  if (name == "sgt") return WrittenZone{std::nullopt, "Asia/Singapore"};
  if (name == "art") return WrittenZone{std::nullopt, "America/Argentina/Buenos_Aires"};
  const size_t slash = name.find('/');
  if (slash == std::string::npos ? IsAmong(kPlacesWithoutArea, name) : IsAmong(kAreas, name.substr(0, slash))) {
    return WrittenZone{std::nullopt, std::string(text)};
  }
  const std::optional<int> offset = ParsePosixZone(name);
  return offset ? std::optional(WrittenZone{offset, ""}) : std::nullopt;
}

std::string WrittenZone::ForDuckDb() const { return seconds_east ? "GMT" + OffsetText(*seconds_east) : place; }

std::string ZoneAbbreviation(Bytes place, int64_t year, int64_t seconds_east) {
  const std::string name = Lower(place);
  const bool is_known_then = year >= kFirstAbbreviatedYear || EndsWith(name, "utc") || EndsWith(name, "gmt");
  for (const AbbreviatedPlaces& group : kAbbreviatedPlaces) {
    if (!is_known_then || !IsAmong(group.places, name)) continue;
    if (group.abbreviations.empty()) {
      const std::string offset = OffsetText(seconds_east);
      return offset.substr(0, 3) + (seconds_east % 3600 == 0 ? "" : offset.substr(4));
    }
    const std::vector<Bytes> words = Split(group.abbreviations, ' ');
    for (size_t i = 0; i + 1 < words.size(); i += 2) {
      if (ParseOffset(words[i]) == seconds_east) return std::string(words[i + 1]);
    }
  }
  throw SqlError("0A000", "the abbreviation of the time zone " + Quoted(place) + " in " + std::to_string(year) +
                              " is not known here. Write OF in place of TZ");
}

}  // namespace duckseal::postgres

#include "server/dialect/values/calendar.hpp"

#include <algorithm>
#include <ctime>
#include <map>

#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr size_t kMicroDigits = 6;
constexpr Bytes kDuckDbEra = " (BC)";
constexpr Bytes kPostgresEra = " BC";

/// ".25" for a quarter of a second, and nothing for none.
std::string FractionText(int64_t micros) {
  const std::string digits = Padded(micros, kMicroDigits);
  return micros == 0 ? "" : "." + digits.substr(0, digits.find_last_not_of('0') + 1);
}

/// The time of an interval, without its sign.
struct Clock {
  explicit Clock(int64_t micros)
      : hours(std::abs(micros / kMicrosPerSecond / 3600)),
        minutes(std::abs(micros / kMicrosPerSecond / 60 % 60)),
        seconds(std::abs(micros / kMicrosPerSecond % 60)),
        fraction(FractionText(std::abs(micros % kMicrosPerSecond))) {}

  std::string Text() const { return Padded(hours, 2) + ":" + Padded(minutes, 2) + ":" + Padded(seconds, 2) + fraction; }

  int64_t hours;
  int64_t minutes;
  int64_t seconds;
  std::string fraction;
};

std::string OwnStyle(const Interval& interval) {
  std::vector<std::string> parts;
  // A part that follows a negative one shows its sign either way.
  bool follows_negative = false;
  const auto add = [&](int64_t count, const char* unit) {
    if (count == 0) return;
    parts.push_back((follows_negative && count > 0 ? "+" : "") + std::to_string(count) + unit +
                    (count == 1 ? "" : "s"));
    follows_negative = count < 0;
  };
  add(interval.months / 12, " year");
  add(interval.months % 12, " mon");
  add(interval.days, " day");
  if (parts.empty() || interval.micros != 0) {
    parts.push_back((interval.micros < 0 ? "-" : follows_negative ? "+" : "") + Clock(interval.micros).Text());
  }
  return Join(parts, " ");
}

std::string IsoStyle(const Interval& interval) {
  const auto part = [](int64_t count, const char* unit) { return count == 0 ? "" : std::to_string(count) + unit; };
  std::string text = "P" + part(interval.months / 12, "Y") + part(interval.months % 12, "M") + part(interval.days, "D");
  if (interval.micros == 0) return text == "P" ? "PT0S" : text;
  const Clock clock(interval.micros);
  const int sign = interval.micros < 0 ? -1 : 1;
  text += "T" + part(sign * clock.hours, "H") + part(sign * clock.minutes, "M");
  if (clock.seconds == 0 && clock.fraction.empty()) return text;
  return text + (sign < 0 ? "-" : "") + std::to_string(clock.seconds) + clock.fraction + "S";
}

Bytes TakeRun(Bytes& text, const char* characters) {
  const Bytes run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

bool IsOffset(Bytes text) {
  const bool is_signed = StartsWith(text, "+") || StartsWith(text, "-");
  return text == "Z" || text == "UTC" || (is_signed && text.find_first_not_of("0123456789:", 1) == Bytes::npos);
}

std::string FromIsoInterval(Bytes whole) {
  std::string text;
  bool is_in_time = false;
  for (Bytes rest = whole.substr(1); !rest.empty(); rest.remove_prefix(1)) {
    const Bytes count = TakeRun(rest, "-.0123456789");
    if (rest.empty()) return std::string(whole);
    const char letter = rest[0];
    if (letter == 'T' && count.empty()) {
      is_in_time = true;
      continue;
    }
    const size_t unit = Bytes(is_in_time ? "HMS" : "YMWD").find(letter);
    if (unit == Bytes::npos) return std::string(whole);
    const std::vector<Bytes> units = Split(is_in_time ? "hours minutes seconds" : "years months weeks days", ' ');
    text.append(count).append(" ").append(units[unit]).append(" ");
  }
  return text;
}

}  // namespace

Day Day::Since1970(int64_t days) {
  const time_t seconds = days * 86'400;
  std::tm date{};
  if (gmtime_r(&seconds, &date) == nullptr) throw SqlError("22008", "a date is out of range");
  return {date.tm_year + int64_t{1900}, date.tm_mon + 1, date.tm_mday, date.tm_yday + 1, date.tm_wday};
}

std::string DateText(int64_t days_since_2000) {
  const Day date = Day::Since1970(days_since_2000 + kEpochDays);
  const std::string text =
      Padded(date.year > 0 ? date.year : 1 - date.year, 4) + "-" + Padded(date.month, 2) + "-" + Padded(date.day, 2);
  return date.year > 0 ? text : text + std::string(kDuckDbEra);
}

std::string TimeText(int64_t micros) {
  if (micros < 0 || micros > kMicrosPerDay) throw SqlError("22008", "a time is out of range");
  return Clock(micros).Text();
}

std::string TimestampText(int64_t micros_since_2000) {
  const int64_t rest = micros_since_2000 % kMicrosPerDay;
  return DateText(FloorDivide(micros_since_2000, kMicrosPerDay)) + " " +
         TimeText(rest < 0 ? rest + kMicrosPerDay : rest);
}

std::string IntervalText(const Interval& interval) {
  return std::to_string(interval.months) + " months " + std::to_string(interval.days) + " days " +
         std::to_string(interval.micros) + " microseconds";
}

std::string OffsetText(int64_t seconds_east) {
  const std::string text = Clock(seconds_east * kMicrosPerSecond).Text();
  return (seconds_east < 0 ? "-" : "+") + (seconds_east % 60 == 0 ? text.substr(0, text.rfind(':')) : text);
}

std::optional<std::string> AbbreviatedOffset(Bytes name) {
  static const std::map<std::string, std::string> kOffsets = {
      {"HST", "-10"}, {"AKST", "-09"}, {"AKDT", "-08"},   {"PST", "-08"},  {"PDT", "-07"},  {"MST", "-07"},
      {"MDT", "-06"}, {"CST", "-06"},  {"CDT", "-05"},    {"EST", "-05"},  {"EDT", "-04"},  {"AST", "-04"},
      {"ADT", "-03"}, {"ART", "-03"},  {"NST", "-03:30"}, {"WET", "+00"},  {"BST", "+01"},  {"CET", "+01"},
      {"MET", "+01"}, {"CEST", "+02"}, {"EET", "+02"},    {"IST", "+02"},  {"EEST", "+03"}, {"EAT", "+03"},
      {"JST", "+09"}, {"KST", "+09"},  {"AEST", "+10"},   {"AEDT", "+11"}, {"NZST", "+12"}, {"NZDT", "+13"}};
  const auto found = kOffsets.find(Upper(name));
  return found == kOffsets.end() ? std::nullopt : std::optional(found->second);
}

void AppendMoment(std::string& out, Bytes text) {
  const size_t era = text.find(kDuckDbEra);
  if (era != Bytes::npos) {
    out += text.substr(0, era);
    text.remove_prefix(era + kDuckDbEra.size());
  }
  if (const size_t point = text.find('.'); point != Bytes::npos) {
    out += text.substr(0, point);
    text.remove_prefix(point + 1);
    const Bytes digits = TakeRun(text, "0123456789").substr(0, kMicroDigits);
    const Bytes kept = digits.substr(0, digits.find_last_not_of('0') + 1);
    if (!kept.empty()) out.append(".").append(kept);
  }
  out += text;
  if (era != Bytes::npos) out += kPostgresEra;
}

void AppendInterval(std::string& out, const Interval& interval, bool is_iso) {
  out += is_iso ? IsoStyle(interval) : OwnStyle(interval);
}

std::string MomentForDuckDb(Oid type, Bytes text) {
  Bytes rest = Trim(text);
  const bool has_date = rest.find('-') < rest.find(':');
  const std::string date(has_date ? TakeRun(rest, "-0123456789") : "");
  // Drivers put the era after the date, or at the very end.
  const bool is_bc = StartsWith(rest, kPostgresEra) || EndsWith(rest, kPostgresEra);
  if (EndsWith(rest, kPostgresEra)) {
    rest.remove_suffix(kPostgresEra.size());
  } else if (is_bc) {
    rest.remove_prefix(kPostgresEra.size());
  }
  TakeRun(rest, " T");
  const std::string time(TakeRun(rest, ":.0123456789"));
  const std::string offset = AbbreviatedOffset(Trim(rest)).value_or(std::string(Trim(rest)));
  const bool wants_date = type != Oid::kTime && type != Oid::kTimeTz;
  if ((wants_date ? date : time).empty() || !(offset.empty() || IsOffset(offset))) return std::string(text);

  if (!wants_date) return type == Oid::kTime ? time : time + offset;
  std::string day = is_bc ? date + std::string(kDuckDbEra) : date;
  if (type == Oid::kDate) return day;
  const bool lacks_seconds = std::count(time.begin(), time.end(), ':') == 1;
  const std::string moment = day + " " + (time.empty() ? "00:00:00" : lacks_seconds ? time + ":00" : time);
  return type == Oid::kTimestamp ? moment : moment + (offset == "UTC" ? "Z" : offset);
}

std::string IntervalForDuckDb(Bytes text) {
  text = Trim(text);
  if (StartsWith(text, "P")) return FromIsoInterval(text);
  std::string without_plus;
  std::remove_copy(text.begin(), text.end(), std::back_inserter(without_plus), '+');
  return without_plus;
}

}  // namespace duckseal::postgres

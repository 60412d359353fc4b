#include "server/dialect/values/calendar.hpp"

#include <array>

#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

// The calendar repeats after 400 years. Years are counted from March here, so that a leap day comes last.
constexpr int64_t kDaysPerCycle = 146'097;
constexpr int64_t kFirstMarchTo1970 = 719'468;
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

int64_t DaysBeforeYear(int64_t year_of_cycle) {
  return 365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100 + year_of_cycle / 400;
}

/// From March on, every five months have 153 days.
int64_t DaysBeforeMonth(int64_t months_since_march) { return (153 * months_since_march + 2) / 5; }

}  // namespace

Day Day::Since1970(int64_t days) {
  const int64_t day_of_cycle = FloorRemainder(days + kFirstMarchTo1970, kDaysPerCycle);
  int64_t year_of_cycle = day_of_cycle / 365;
  if (DaysBeforeYear(year_of_cycle) > day_of_cycle) year_of_cycle--;
  const int64_t since_march = day_of_cycle - DaysBeforeYear(year_of_cycle);
  const int64_t months = (5 * since_march + 2) / 153;
  const bool is_next_year = months >= 10;

  Day date{};
  date.year = FloorDivide(days + kFirstMarchTo1970, kDaysPerCycle) * 400 + year_of_cycle + (is_next_year ? 1 : 0);
  date.month = static_cast<int>(is_next_year ? months - 9 : months + 3);
  date.day = static_cast<int>(since_march - DaysBeforeMonth(months) + 1);
  date.day_of_year =
      static_cast<int>(since_march + 1 + (is_next_year ? -DaysBeforeMonth(10) : 31 + DaysInMonth(date.year, 2)));
  date.weekday = static_cast<int>(FloorRemainder(days + 4, 7));
  return date;
}

Day Day::ThursdayOf(int64_t days) { return Since1970(days + 3 - FloorRemainder(days + 3, 7)); }

int64_t DaysSince1970(int64_t year, int64_t month, int64_t day) {
  const int64_t march_year = month > 2 ? year : year - 1;
  return FloorDivide(march_year, 400) * kDaysPerCycle + DaysBeforeYear(FloorRemainder(march_year, 400)) +
         DaysBeforeMonth((month + 9) % 12) + day - 1 - kFirstMarchTo1970;
}

int DaysInMonth(int64_t year, int64_t month) {
  constexpr std::array kDays = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  const bool has_leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return has_leap_day ? 29 : kDays.at(month - 1);
}

const std::vector<Bytes>& MonthNames() {
  static const std::vector<Bytes> kNames =
      Split("january february march april may june july august september october november december", ' ');
  return kNames;
}

const std::vector<Bytes>& WeekdayNames() {
  static const std::vector<Bytes> kNames = Split("sunday monday tuesday wednesday thursday friday saturday", ' ');
  return kNames;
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

}  // namespace duckseal::postgres

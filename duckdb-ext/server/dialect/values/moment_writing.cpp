// to_char of timestamps and intervals.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/moment_templates.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/time_units.hpp"
#include "server/dialect/values/zone_names.hpp"

namespace duckseal::postgres {
namespace {

using Field = TemplatePiece::Field;

/// What is shown. Of an interval, any of the numbers may be negative, and the hours many.
struct Shown {
  int64_t year;
  int64_t month;
  int64_t day;
  int64_t day_of_year;
  int64_t micros;
  /// Since 1970. An interval has none.
  std::optional<int64_t> days;
  ZoneOfMoment zone;

  int64_t DaysFor(const TemplatePiece& piece) const {
    if (days) return *days;
    throw SqlError("22007", "invalid format specification for an interval value: " + Quoted(piece.text));
  }
  Day DateFor(const TemplatePiece& piece) const { return Day::Since1970(DaysFor(piece)); }
  Day ThursdayFor(const TemplatePiece& piece) const { return Day::ThursdayOf(DaysFor(piece)); }
};

int64_t TenTo(size_t power) {
  int64_t result = 1;
  for (size_t i = 0; i < power; i++) result *= 10;
  return result;
}

int64_t YearOfEra(int64_t year) { return std::abs(WithoutZero(year)); }

int64_t NumberFor(const TemplatePiece& piece, const Shown& shown) {
  const auto last_digits = [&](int64_t year) { return piece.width < 4 ? year % TenTo(piece.width) : year; };
  const int64_t hours = shown.micros / kMicrosPerHour;
  switch (piece.field) {
    case Field::kCentury:
      return WithoutZero(FloorDivide(shown.DateFor(piece).year - 1, 100) + 1);
    case Field::kYear:
      return last_digits(shown.year);
    case Field::kYearWithComma:
      return YearOfEra(shown.DateFor(piece).year);
    case Field::kQuarter:
      return (shown.DateFor(piece).month + 2) / 3;
    case Field::kMonth:
      return shown.month;
    case Field::kWeek:
      return (shown.day_of_year - 1) / 7 + 1;
    case Field::kWeekOfMonth:
      return (shown.day - 1) / 7 + 1;
    case Field::kDayOfYear:
      return shown.day_of_year;
    case Field::kDay:
      return shown.day;
    case Field::kWeekday:
      return shown.DateFor(piece).weekday + 1;
    case Field::kIsoYear:
      return last_digits(YearOfEra(shown.ThursdayFor(piece).year));
    case Field::kIsoWeek:
      return shown.ThursdayFor(piece).Week();
    case Field::kIsoDayOfYear:
      return (shown.ThursdayFor(piece).Week() - 1) * 7 + shown.DateFor(piece).IsoWeekday();
    case Field::kIsoWeekday:
      return shown.DateFor(piece).IsoWeekday();
    case Field::kJulian:
      return shown.DaysFor(piece) + kJulianDayOf1970;
    case Field::kHour24:
      return hours;
    case Field::kHour12:
      return hours % 12 == 0 ? 12 : hours % 12;
    case Field::kMinute:
      return shown.micros / kMicrosPerMinute % 60;
    case Field::kSecond:
      return shown.micros / kMicrosPerSecond % 60;
    case Field::kSecondOfDay:
      return shown.micros / kMicrosPerSecond;
    case Field::kFraction:
      return shown.micros % kMicrosPerSecond / TenTo(6 - piece.width);
    default:
      shown.DaysFor(piece);
      return std::abs(shown.zone.seconds_east) / 60 % 60;
  }
}

std::string OrdinalSuffix(int64_t value) {
  if (value % 100 / 10 == 1) return "th";
  return value % 10 == 1 ? "st" : value % 10 == 2 ? "nd" : value % 10 == 3 ? "rd" : "th";
}

/// `model` is in upper case, in lower case or capitalised.
std::string InCaseOf(const std::string& model, Bytes text) {
  if (model[0] >= 'a') return Lower(text);
  return model == Upper(model) ? Upper(text) : Upper(text.substr(0, 1)) + Lower(text.substr(1));
}

std::string NumberText(const TemplatePiece& piece, const Shown& shown) {
  const int64_t value = NumberFor(piece, shown);
  const Field field = piece.field;
  const bool keeps_zeros = field == Field::kFraction || field == Field::kOffsetMinutes;
  size_t width = (piece.is_trimmed && !keeps_zeros) || field == Field::kSecondOfDay ? 1 : piece.width;
  // In these, a sign takes the place of a digit.
  const bool counts_sign = keeps_zeros || field == Field::kDay || field == Field::kDayOfYear || field == Field::kWeek;
  if (value < 0 && counts_sign) width--;
  // The place of a negative interval's sign stays, even where there is none to show.
  const bool is_negative =
      field == Field::kHour12 ? shown.micros <= -kMicrosPerHour : field == Field::kYear && shown.year < 0;
  if (is_negative && value >= 0 && width > 1) width++;
  std::string digits =
      field == Field::kYearWithComma ? Padded(value / 1000, 1) + "," + Padded(value % 1000, 3) : Padded(value, width);
  if (piece.suffix.empty() || field == Field::kOffsetMinutes) return digits;
  return digits + InCaseOf(piece.suffix, OrdinalSuffix(std::abs(value)));
}

std::string ZoneText(const TemplatePiece& piece, const Shown& shown) {
  const int64_t year = shown.DateFor(piece).year;
  const int64_t east = shown.zone.seconds_east;
  if (piece.field == Field::kZone) {
    return shown.zone.place.empty() ? "" : InCaseOf(piece.text, ZoneAbbreviation(shown.zone.place, year, east));
  }
  const bool is_whole = piece.field == Field::kOffset;
  const std::string hours =
      (east < 0 ? "-" : "+") + Padded(std::abs(east) / 3600, is_whole && piece.is_trimmed ? 1 : 2);
  return is_whole && east % 3600 != 0 ? hours + ":" + Padded(std::abs(east) / 60 % 60, 2) : hours;
}

std::string WordText(const TemplatePiece& piece, const Shown& shown) {
  int64_t index = 0;
  if (piece.field == Field::kHalfOfDay) {
    index = shown.micros % kMicrosPerDay >= kMicrosPerDay / 2 ? 1 : 0;
  } else {
    const Day date = shown.DateFor(piece);
    const int era = date.year > 0 ? 0 : 1;
    index = piece.field == Field::kEra ? era : piece.field == Field::kWeekdayName ? date.weekday : date.month - 1;
  }
  std::string word = InCaseOf(piece.text, WordsFor(piece).at(index));
  if (!piece.is_trimmed && (!piece.is_translated || piece.field == Field::kRomanMonth)) word.resize(piece.width, ' ');
  return word;
}

std::string Format(const Shown& shown, const MomentTemplate& pieces) {
  std::string text;
  for (const TemplatePiece& piece : pieces) {
    if (piece.IsText()) {
      text += piece.text;
    } else if (piece.IsNumber()) {
      text += NumberText(piece, shown);
    } else if (piece.field != Field::kExactly) {
      text += piece.field >= Field::kZone ? ZoneText(piece, shown) : WordText(piece, shown);
    }
  }
  return text;
}

}  // namespace

std::string FormatMoment(int64_t local, const ZoneOfMoment& zone, const MomentTemplate& pieces) {
  const int64_t days = FloorDivide(local, kMicrosPerDay);
  const Day date = Day::Since1970(days);
  const int64_t micros = FloorRemainder(local, kMicrosPerDay);
  return Format({YearOfEra(date.year), date.month, date.day, date.day_of_year, micros, days, zone}, pieces);
}

std::string FormatInterval(const Interval& interval, const MomentTemplate& pieces) {
  const int64_t days = int64_t{interval.months} * 30 + interval.days;
  return Format({interval.months / 12, interval.months % 12, interval.days, days, interval.micros, std::nullopt, {}},
                pieces);
}

}  // namespace duckseal::postgres

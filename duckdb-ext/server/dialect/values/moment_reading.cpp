// to_date and to_timestamp. They are lenient in the ways that PostgreSQL's manual describes under "Data Type Formatting
// Functions": spaces are skipped, any separator matches any other, and the text may end early.

#include <algorithm>
#include <array>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/moment_templates.hpp"
#include "server/dialect/values/moment_words.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Field = TemplatePiece::Field;

constexpr Bytes kSpaces = " \t\n\v\f\r";

bool IsSeparator(char c) {
  const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  return kSpaces.find(c) != Bytes::npos || (c > ' ' && c <= '~' && !is_letter && !IsDigit(c));
}

/// A year of fewer than four digits is the one nearest to 2020.
int64_t Completed(int64_t year) {
  return year + (year < 70 ? 2000 : year < 100 ? 1900 : year < 520 ? 2000 : year < 1000 ? 1000 : 0);
}

class TemplateReader {
 public:
  TemplateReader(Bytes text, const MomentTemplate& pieces) : text_(text), rest_(text), pieces_(pieces) {}

  MomentRead Read() {
    for (; at_ < pieces_.size() && !rest_.empty(); at_++) {
      is_exact_ = is_exact_ || Piece().field == Field::kExactly;
      if (!is_exact_ && (at_ == 0 || !Piece().IsText())) spare_ += SkipSpaces();
      if (Piece().IsText()) {
        MatchText();
      } else if (Piece().field != Field::kExactly) {
        ReadField();
        if (!is_exact_) spare_ = SkipSpaces();
      }
    }
    return {Days(), Time(), Offset(), places_};
  }

 private:
  const TemplatePiece& Piece() const { return pieces_[at_]; }
  /// One that is not given is 0.
  int64_t Value(Field field) const { return values_.at(static_cast<size_t>(field)).value_or(0); }

  [[noreturn]] void Mismatch() const {
    throw SqlError("22007", "invalid value " + Quoted(rest_) + " for " + Quoted(Piece().text));
  }

  [[noreturn]] void OutOfRange() const {
    throw SqlError("22008", "date/time field value out of range: " + Quoted(text_));
  }

  [[noreturn]] void GivenTwice() const {
    throw SqlError("22007", "the template's " + Quoted(Piece().text) + " reads a field a second time. Leave it out");
  }

  void Set(Field field, int64_t value) {
    if (values_.at(static_cast<size_t>(field))) GivenTwice();
    values_.at(static_cast<size_t>(field)) = value;
  }

  int64_t SkipSpaces() {
    const size_t count = std::min(rest_.find_first_not_of(kSpaces), rest_.size());
    rest_.remove_prefix(count);
    return static_cast<int64_t>(count);
  }

  void SkipCharacter() {
    if (!rest_.empty()) rest_.remove_prefix(1);
    while (!rest_.empty() && (static_cast<uint8_t>(rest_[0]) & 0xC0U) == 0x80U) rest_.remove_prefix(1);
  }

  void MatchText() {
    if (is_exact_) return SkipCharacter();
    if (Piece().field == Field::kText && IsSeparator(Piece().text[0])) {
      if (!rest_.empty() && IsSeparator(rest_[0])) return SkipCharacter();
    } else if (spare_ <= 0) {
      return SkipCharacter();
    }
    spare_--;
  }

  /// A number has just its width if another follows at once.
  bool HasFixedWidth() const {
    if (Piece().is_trimmed || !Piece().suffix.empty() || at_ + 1 == pieces_.size()) return false;
    const TemplatePiece& next = pieces_[at_ + 1];
    return next.IsText() ? IsDigit(next.text[0]) : next.IsNumber();
  }

  static bool IsRounding(const TemplatePiece& piece) {
    return piece.field == Field::kFraction && piece.text.size() == 3;
  }

  int64_t TakeNumber() {
    SkipSpaces();
    const Bytes text = HasFixedWidth() ? rest_.substr(0, Piece().width) : rest_;
    const size_t sign = StartsWith(text, "-") || StartsWith(text, "+") ? 1 : 0;
    const size_t end = std::min(text.find_first_not_of("0123456789", sign), text.size());
    if (end == sign || (HasFixedWidth() && end < Piece().width)) Mismatch();
    const int64_t count = ParseCount(text.substr(sign, end - sign)).value_or(INT64_MAX);
    if (count > INT32_MAX) OutOfRange();
    rest_.remove_prefix(end);
    return text[0] == '-' ? -count : count;
  }

  /// Gives the index of the longest that matches.
  int64_t TakeWord() {
    const std::vector<Bytes> words = WordsFor(Piece());
    const std::string start = Lower(rest_.substr(0, Piece().width));
    std::optional<size_t> best;
    for (size_t i = 0; i < words.size(); i++) {
      if (StartsWith(start, words[i]) && (!best || words[i].size() > words[*best].size())) best = i;
    }
    if (!best) Mismatch();
    rest_.remove_prefix(words[*best].size());
    return static_cast<int64_t>(*best);
  }

  void NoteCalendar(Field field) {
    const bool is_iso = field >= Field::kIsoYear && field <= Field::kIsoWeekday;
    const bool is_gregorian = field == Field::kMonthName || field == Field::kRomanMonth ||
                              (field >= Field::kYear && field <= Field::kWeekday && field != Field::kQuarter);
    if (!is_iso && !is_gregorian) return;
    if (is_iso_.value_or(is_iso) != is_iso) {
      throw SqlError("22007", "invalid combination of date conventions. Do not mix ISO week fields with others");
    }
    is_iso_ = is_iso;
  }

  void ReadField() {
    const Field field = Piece().field;
    if (field == Field::kZone || field == Field::kOffset || field == Field::kCentury ||
        field == Field::kYearWithComma) {
      throw SqlError("0A000", Quoted(Piece().text) + " is only supported in to_char. Use YYYY, or TZH:TZM");
    }
    NoteCalendar(field);
    has_half_days_ = has_half_days_ || field == Field::kHalfOfDay || field == Field::kHour12;
    if (field == Field::kOffsetHours) return ReadOffsetHours();
    if (Piece().IsNumber()) return ReadNumber(field);
    if (field == Field::kEra || field == Field::kHalfOfDay) return Set(field, TakeWord());
    Set(field == Field::kWeekdayName ? Field::kWeekday : Field::kMonth, TakeWord() + 1);
  }

  void ReadOffsetHours() {
    // A separator of the template may have taken the minus.
    const bool took_minus = spare_ > 0 && text_[text_.size() - rest_.size() - 1] == '-';
    const bool has_sign = StartsWith(rest_, "+") || StartsWith(rest_, "-") || StartsWith(rest_, " ");
    offset_sign_ = (has_sign ? rest_[0] == '-' : took_minus) ? -1 : 1;
    if (has_sign) SkipCharacter();
    Set(Field::kOffsetHours, TakeNumber());
  }

  void ReadNumber(Field field) {
    const size_t before = rest_.size();
    int64_t value = TakeNumber();
    const size_t length = before - rest_.size();
    if (field == Field::kYear || field == Field::kIsoYear) {
      Set(Field::kYear, Piece().width < 4 && length < 4 ? Completed(value) : value);
    } else if (field == Field::kFraction) {
      const bool is_millis = Piece().width == 3 && !IsRounding(Piece());
      for (size_t place = is_millis ? std::min<size_t>(length, 3) : length; place < 6; place++) value *= 10;
      if (IsRounding(Piece())) places_ = static_cast<int32_t>(Piece().width);
      if (is_millis && micros_of_millis_) GivenTwice();
      if (is_millis) {
        micros_of_millis_ = value;
      } else {
        Set(field, value);
      }
    } else if (field == Field::kIsoWeekday) {
      Set(Field::kWeekday, value >= 7 ? 1 : value + 1);
    } else if (field != Field::kQuarter) {
      if (field == Field::kOffsetMinutes && offset_sign_ == 0) offset_sign_ = 1;
      Set(field == Field::kHour12 ? Field::kHour24 : field, value);
    }
    for (size_t i = 0; i < Piece().suffix.size() && field != Field::kOffsetMinutes; i++) SkipCharacter();
  }

  int64_t Days() const {
    const int64_t signed_year = Value(Field::kEra) == 0 ? Value(Field::kYear) : -Value(Field::kYear);
    const int64_t year = signed_year < 0 ? signed_year + 1 : signed_year;
    const int64_t week = Value(Field::kWeek);
    const int64_t day_of_year = week != 0 ? week * 7 - 6 : Value(Field::kDayOfYear) + Value(Field::kIsoDayOfYear);
    const int64_t week_of_month = Value(Field::kWeekOfMonth);
    const int64_t day = week_of_month != 0 ? week_of_month * 7 - 6 : Value(Field::kDay);
    const int64_t month = Value(Field::kMonth);
    const std::array<bool, 4> ways = {month != 0 || day != 0, day_of_year != 0, Value(Field::kIsoWeek) != 0,
                                      Value(Field::kJulian) != 0};
    if (std::count(ways.begin(), ways.end(), true) > 1) {
      throw SqlError("0A000", "a template that gives the day in two ways is not supported. Leave one out");
    }
    if (Value(Field::kJulian) != 0) return Value(Field::kJulian) - kJulianDayOf1970;
    if (day_of_year != 0 && signed_year == 0) throw SqlError("22007", "cannot calculate day of year without a year");

    const int64_t fourth_of_january = DaysSince1970(year, 1, 4);
    const int64_t first_monday = fourth_of_january + 1 - Day::Since1970(fourth_of_january).IsoWeekday();
    if (Value(Field::kIsoDayOfYear) != 0) return first_monday + day_of_year - 1;
    if (Value(Field::kIsoWeek) != 0) {
      const int64_t weekday = Value(Field::kWeekday);
      return first_monday + (Value(Field::kIsoWeek) - 1) * 7 + (weekday == 0 ? 0 : weekday > 1 ? weekday - 2 : 6);
    }
    const std::optional<int64_t> days = ExistingDay(year, month == 0 ? 1 : month, day == 0 ? 1 : day);
    if (!days || day_of_year < 0 || day_of_year > 337 + DaysInMonth(year, 2)) OutOfRange();
    return *days + std::max<int64_t>(day_of_year - 1, 0);
  }

  int64_t Time() const {
    const auto given_or = [&](Field field, int64_t otherwise) { return Value(field) != 0 ? Value(field) : otherwise; };
    const int64_t seconds = Value(Field::kSecondOfDay);
    int64_t hour = given_or(Field::kHour24, seconds / 3600);
    const int64_t minute = given_or(Field::kMinute, seconds / 60 % 60);
    const int64_t second = given_or(Field::kSecond, seconds % 60);
    if (has_half_days_) {
      if (hour < 1 || hour > 12) {
        throw SqlError("22007", "hour " + Quoted(std::to_string(hour)) + " is invalid for the 12-hour clock. Use HH24");
      }
      hour = hour % 12 + 12 * Value(Field::kHalfOfDay);
    }
    const std::optional<int64_t> time = ExistingTime(hour, minute, second * kMicrosPerSecond);
    const int64_t micros = micros_of_millis_.value_or(0) + Value(Field::kFraction);
    if (!time || hour > 23 || second > 59 || micros < 0 || micros >= kMicrosPerSecond) OutOfRange();
    return *time + micros;
  }

  std::optional<int64_t> Offset() const {
    const int64_t hours = Value(Field::kOffsetHours);
    const int64_t minutes = Value(Field::kOffsetMinutes);
    if (hours < 0 || hours > 15 || minutes < 0 || minutes > 59) OutOfRange();
    return offset_sign_ == 0 ? std::nullopt : std::optional(offset_sign_ * (hours * 60 + minutes) * 60);
  }

  Bytes text_;
  Bytes rest_;
  const MomentTemplate& pieces_;
  size_t at_ = 0;
  bool is_exact_ = false;
  /// How many more characters have been skipped since the last field than the template has there.
  int64_t spare_ = 0;

  std::array<std::optional<int64_t>, static_cast<size_t>(Field::kOffsetMinutes) + 1> values_;
  std::optional<bool> is_iso_;
  bool has_half_days_ = false;
  /// MS and US add up.
  std::optional<int64_t> micros_of_millis_;
  int32_t places_ = 6;
  int64_t offset_sign_ = 0;
};

}  // namespace

MomentRead ReadMoment(Bytes text, const MomentTemplate& pieces) { return TemplateReader(text, pieces).Read(); }

}  // namespace duckseal::postgres

// An interval in PostgreSQL's own spelling, in the SQL standard's and in ISO 8601's.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/moment_input.hpp"
#include "server/dialect/values/moment_words.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Kind = MomentWord::Kind;
using Unit = TimeUnit;

constexpr size_t kLongestIsoText = 256;

class IntervalSum {
 public:
  explicit IntervalSum(Bytes text) : text_(text) {}

  /// The words are read from the right, since a number's unit follows it.
  Interval OfWords(IntervalFields fields) {
    const std::vector<MomentWord> words = MomentWords(text_);
    std::optional<Unit> unit = fields.last;
    bool wants_number = false;
    bool is_ago = false;
    for (auto word = words.rbegin(); word != words.rend(); ++word) {
      if (word->kind == Kind::kName) {
        unit = FindTimeUnit(word->text);
        if (wants_number || (!unit && word->text != "ago")) Malformed();
        is_ago = is_ago || !unit;
      } else if (word->text.find(':') != std::string::npos) {
        AddClock(word->text, fields.first == Unit::kMinute && fields.last == Unit::kSecond);
        unit = Unit::kDay;
      } else {
        if (!unit) Malformed();
        unit = AddNumber(word->text, *unit);
        if (unit == Unit::kHour) unit = Unit::kDay;  // As in '1 2' DAY TO HOUR.
      }
      wants_number = word->kind == Kind::kName && unit;
    }
    if (wants_number || given_.empty()) Malformed();
    return is_ago ? Negated(Total()) : Total();
  }

  Interval OfIso() {
    if (text_.size() < 2 || text_.size() > kLongestIsoText) Malformed();
    const std::vector<Bytes> halves = Split(text_.substr(1), 'T');
    if (halves.size() > 2) Malformed();
    AddIsoHalf(halves[0], "YMDW", {Unit::kYear, Unit::kMonth, Unit::kDay, Unit::kWeek}, '-');
    if (halves.size() > 1) AddIsoHalf(halves[1], "HMS", {Unit::kHour, Unit::kMinute, Unit::kSecond}, ':');
    return Total();
  }

 private:
  [[noreturn]] void Malformed() const {
    throw SqlError("22007", "invalid input syntax for type interval: " + Quoted(text_));
  }

  Interval Total() const { return CheckedInterval(months_, days_, micros_); }

  void NoteGiven(std::initializer_list<Unit> units) {
    for (const Unit unit : units) {
      if (!given_.insert(unit).second) Malformed();
    }
  }

  static int TakeSign(Bytes& text) {
    const int sign = StartsWith(text, "-") ? -1 : 1;
    if (sign < 0 || StartsWith(text, "+")) text.remove_prefix(1);
    return sign;
  }

  void AddClock(Bytes text, bool starts_with_minutes) {
    const int sign = TakeSign(text);
    const std::optional<WrittenClock> clock = WrittenClock::Parse(text, starts_with_minutes);
    // PostgreSQL would drop the hours of '1:00 1.5 days'.
    if (!clock || micros_ != 0) Malformed();
    NoteGiven({Unit::kHour, Unit::kMinute, Unit::kSecond, Unit::kMillisecond, Unit::kMicrosecond});
    micros_ =
        sign * (Int128{clock->hours} * kMicrosPerHour + Int128{clock->minutes} * kMicrosPerMinute + clock->Micros());
  }

  /// Returns what it counted, since `1-2` is years and months whatever follows it.
  Unit AddNumber(Bytes text, Unit unit) {
    const int sign = TakeSign(text);
    const size_t mark = std::min(text.find_first_of(".-"), text.size());
    const std::optional<int64_t> whole = mark == 0 ? 0 : ParseCount(text.substr(0, mark));
    const Bytes rest = text.substr(std::min(mark + 1, text.size()));
    if (!whole || text == "." || (!rest.empty() && !IsDigits(rest))) Malformed();
    if (text.substr(mark, 1) == "-") {
      const int64_t months = ParseCount(rest).value_or(12);
      if (months >= 12) Malformed();
      NoteGiven({Unit::kMonth});
      months_ += sign * (Int128{*whole} * 12 + months);
      return Unit::kMonth;
    }
    const double fraction = FractionOf(rest);
    NoteGiven({unit});
    if (unit == Unit::kSecond && fraction != 0) NoteGiven({Unit::kMillisecond, Unit::kMicrosecond});
    Add(unit, sign * *whole, sign * fraction);
    return unit;
  }

  /// Either numbers with a letter after each, or three numbers with marks between them.
  void AddIsoHalf(Bytes text, Bytes letters, const std::vector<Unit>& units, char mark) {
    const bool has_letters = text.find_first_of(letters) != Bytes::npos;
    size_t count = 0;
    for (; !text.empty(); count++) {
      double value = 0;
      const auto read = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
      if (read.ec != std::errc() || std::isnan(value) || std::abs(value) > 1e15) Malformed();
      text.remove_prefix(read.ptr - text.data());
      const char after = text.empty() ? mark : text[0];
      const size_t place = has_letters ? letters.find(after) : after == mark && count < 3 ? count : Bytes::npos;
      if (place == Bytes::npos || (!has_letters && text.size() == 1)) Malformed();
      Add(units.at(place), static_cast<int64_t>(value), value - std::trunc(value));
      text.remove_prefix(text.empty() ? 0 : 1);
    }
    if (!has_letters && count % 3 != 0) Malformed();
  }

  /// A fraction of a year is rounded to months. Any other is handed down to days, and to microseconds.
  void Add(Unit unit, int64_t whole, double fraction) {
    if (unit > Unit::kMillennium || unit == Unit::kQuarter) Malformed();
    if (unit >= Unit::kYear) {
      const int64_t years = MonthsPer(unit) / 12;
      months_ += Int128{whole} * MonthsPer(unit) + std::llrint(fraction * static_cast<double>(years) * 12);
      return;
    }
    if (unit > Unit::kDay) {
      const double days = fraction * (unit == Unit::kWeek ? 7 : 30);
      months_ += unit == Unit::kMonth ? whole : 0;
      days_ += (unit == Unit::kWeek ? Int128{whole} * 7 : 0) + static_cast<int64_t>(days);
      fraction = days - std::trunc(days);
    } else if (unit == Unit::kDay) {
      days_ += whole;
    } else {
      micros_ += Int128{whole} * MicrosPer(unit);
    }
    const double micros = fraction * static_cast<double>(MicrosPer(std::min(unit, Unit::kDay)));
    micros_ += static_cast<int64_t>(micros) + std::llrint(micros - std::trunc(micros));
  }

  Bytes text_;
  std::set<Unit> given_;
  Int128 months_ = 0;
  Int128 days_ = 0;
  Int128 micros_ = 0;
};

}  // namespace

IntervalFields IntervalFields::Named(Bytes words) {
  const std::vector<Bytes> names = Split(words, ' ');
  return {TimeUnitNamed(names.front()), TimeUnitNamed(names.back())};
}

Interval ParseInterval(Bytes text, IntervalFields fields) {
  return StartsWith(text, "P") ? IntervalSum(text).OfIso() : IntervalSum(text).OfWords(fields);
}

}  // namespace duckseal::postgres

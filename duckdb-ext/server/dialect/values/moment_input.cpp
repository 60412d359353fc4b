// The rules are those of "Date/Time Input Interpretation" in PostgreSQL's manual.

#include "server/dialect/values/moment_input.hpp"

#include <algorithm>
#include <utility>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/moment_words.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/zone_names.hpp"

namespace duckseal::postgres {
namespace {

using Kind = MomentWord::Kind;

class MomentText {
 public:
  MomentText(Oid type, Bytes text) : type_(type), text_(text), words_(MomentWords(text)) {}

  std::string ForDuckDb(Precision precision) {
    if (words_.size() == 1 && HasDateType()) {
      if (words_[0].text == "infinity" || words_[0].text == "-infinity") return words_[0].text;
      if (words_[0].text == "epoch") words_ = MomentWords("1970-01-01 00:00+00");
    }
    for (; at_ < words_.size(); at_++) ReadWord(words_[at_]);
    if (!HasDateType() && !clock_) Malformed();

    std::string nanoseconds;
    if (clock_ && precision == Precision::kNanoseconds && clock_->fraction.size() > 6) {
      nanoseconds = clock_->fraction.substr(0, 9);
      clock_->fraction.clear();
    }
    const int64_t micros = Time();
    const int64_t days = HasDateType() || HasSomeDate() ? CheckedDate(Days()) : 0;
    if (type_ == Oid::kDate) return DateText(days - kEpochDays);
    if (type_ == Oid::kTimestampTz && zone_) {  // It has to be in range in UTC too.
      MomentAt(days, micros - zone_->seconds_east.value_or(0) * kMicrosPerSecond);
    }
    const std::string whole = HasDateType() ? TimestampText(MomentAt(days, micros) - kEpochMicros) : TimeText(micros);
    return whole + (nanoseconds.empty() ? "" : "." + nanoseconds) + ZoneText();
  }

 private:
  [[noreturn]] void Malformed() const {
    throw SqlError("22007",
                   std::string("invalid input syntax for type ") + TypeOf(type_).sql_name + ": " + Quoted(text_));
  }

  [[noreturn]] void OutOfRange(const std::string& advice = "") const {
    throw SqlError("22008", "date/time field value out of range: " + Quoted(text_) + advice);
  }

  /// Nothing may be given twice.
  template <class Value, class Given>
  void Set(std::optional<Value>& field, Given value) const {
    if (field) Malformed();
    field = std::move(value);
    if (!field) Malformed();
  }

  bool HasDateType() const { return type_ != Oid::kTime && type_ != Oid::kTimeTz; }
  bool HasSomeDate() const { return year_ || month_ || day_; }
  bool HasWholeDate() const { return year_ && month_ && day_; }
  bool WantsDate() const { return HasDateType() && !HasWholeDate(); }

  void ReadWord(const MomentWord& word) {
    const Bytes text = word.text;
    if (word.kind == Kind::kName) return ReadName(text);
    if (word.kind == Kind::kSigned) return ReadOffset(text);
    if (word.kind == Kind::kClock) return Set(clock_, WrittenClock::Parse(text));
    if (word.kind == Kind::kNumber) return ReadNumber(text);
    const bool is_date =
        HasDateType() ? !month_ || !day_ : at_ == 0 && words_.size() > 1 && words_[1].kind == Kind::kClock;
    if (is_date) return ReadJoinedDate(text);
    if (!IsDigit(text[0])) return ReadZone(text);
    const size_t sign = std::min(text.find('-'), text.size());  // As in 040506-08.
    ReadPackedTime(text.substr(0, sign));
    ReadOffset(text.substr(sign));
  }

  void ReadOffset(Bytes text) {
    const std::optional<int> offset = ParseIsoOffset(text);
    if (!offset) throw SqlError("22009", "time zone displacement out of range: " + Quoted(text_));
    Set(zone_, WrittenZone{offset, ""});
  }

  void ReadZone(Bytes name) {
    if (name == "now" || name == "today" || name == "yesterday" || name == "tomorrow") {
      throw SqlError("0A000", Quoted(text_) + " is not supported here. Use now(), current_date or current_date - 1");
    }
    Set(zone_, WrittenZone::Find(name));
  }

  void ReadName(Bytes name) {
    const bool is_last = at_ + 1 == words_.size();
    if (name == "at" || name == "on") return;
    if (name == "am" || name == "pm") return Set(is_afternoon_, name == "pm");
    if (name == "ad" || name == "bc") return Set(is_bc_, name == "bc");
    if (name == "t") {
      if (WantsDate() || clock_ || is_last || !IsDigit(words_[at_ + 1].text[0])) Malformed();
    } else if (name == "allballs" && !HasDateType()) {
      Set(clock_, WrittenClock());
      ReadOffset("+0");
    } else if (!HasDateType()) {  // NOLINT(bugprone-branch-clone): a time has no names of days or months
      ReadZone(name);
    } else if ((name == "j" || name == "jd" || name == "julian") && !is_last) {
      ReadJulianDay(words_[++at_].text);
    } else if (IsWeekdayName(name)) {
      Set(has_weekday_, true);
    } else if (const std::optional<int> month = MonthNamed(name)) {
      // A number before it was taken for the month, and is the day.
      if (month_ && !has_month_name_) Set(day_, std::exchange(month_, std::nullopt));
      Set(month_, *month);
      has_month_name_ = true;
    } else {
      ReadZone(name);
    }
  }

  void ReadJulianDay(Bytes digits) {
    const Day date = Day::Since1970(Count(digits) - kJulianDayOf1970);
    Set(year_, date.year > 0 ? date.year : 1 - date.year);
    Set(is_bc_, date.year <= 0);
    Set(month_, date.month);
    Set(day_, date.day);
  }

  int64_t Count(Bytes digits) const {
    if (!IsDigits(digits)) Malformed();
    const int64_t count = ParseCount(digits).value_or(INT64_MAX);
    if (count > INT32_MAX) OutOfRange();
    return count;
  }

  void ReadNumber(Bytes text) {
    const bool has_point = text.find('.') != Bytes::npos;
    if (has_point && HasDateType() && !HasSomeDate()) return ReadJoinedDate(text);
    if (has_point || !WantsDate()) return ReadPackedTime(text);
    if (text.size() < 6 || (HasSomeDate() && clock_)) return ReadDatePart(text, has_month_name_);
    SetYear(text.substr(0, text.size() - 4));
    Set(month_, Count(text.substr(text.size() - 4, 2)));
    Set(day_, Count(text.substr(text.size() - 2)));
  }

  void ReadPackedTime(Bytes text) {
    std::string clock(text);
    const size_t digits = std::min(text.find('.'), text.size());
    if (WantsDate() || (digits != 6 && (digits != 4 || text.size() != 4))) Malformed();
    if (digits == 6) clock.insert(4, ":");
    Set(clock_, WrittenClock::Parse(clock.insert(2, ":")));
  }

  void SetYear(Bytes digits) {
    Set(year_, Count(digits));
    has_short_year_ = digits.size() <= 2;
  }

  /// The order is month, day and year, unless a long number shows that it begins with the year.
  void ReadDatePart(Bytes digits, bool has_month_name) {
    const int64_t count = Count(digits);
    const bool is_long = digits.size() > 2;
    if (year_ && !month_ && digits.size() == 3 && count >= 1 && count <= 366) {
      month_ = day_ = 1;
      day_of_year_ = count;
    } else if (!year_ && (day_ || (is_long && (!month_ || has_month_name)))) {
      SetYear(digits);
    } else {
      Set(month_ ? day_ : month_, count);
    }
  }

  void ReadJoinedDate(Bytes text) {
    if (clock_ || zone_ || has_weekday_ || is_bc_ || is_afternoon_) Malformed();
    std::vector<Bytes> numbers;
    numbers.reserve(3);
    bool has_month_name = false;
    while (!text.empty()) {
      const Bytes part = text.substr(0, text.find_first_of("-/."));
      text.remove_prefix(std::min(part.size() + 1, text.size()));
      if (IsDigits(part)) {
        numbers.push_back(part);
      } else {
        Set(month_, MonthNamed(part));
        has_month_name = true;
      }
    }
    for (const Bytes number : numbers) ReadDatePart(number, has_month_name);
    if (!HasWholeDate()) Malformed();
  }

  int64_t Days() const {
    if (!year_ || !month_ || !day_) Malformed();
    int64_t year = *year_;
    const bool is_bc = is_bc_.value_or(false);
    if (has_short_year_ && !is_bc) year += year < 70 ? 2000 : 1900;
    if (*month_ > 12) OutOfRange(". The month comes before the day; to_date takes other orders");
    const std::optional<int64_t> days = ExistingDay(is_bc ? 1 - year : year, *month_, *day_);
    if (year == 0 || !days) OutOfRange();
    return *days + day_of_year_ - 1;
  }

  int64_t Time() const {
    const WrittenClock clock = clock_.value_or(WrittenClock());
    if (is_afternoon_ && clock.hours > 12) OutOfRange();
    const int64_t hour = is_afternoon_ ? clock.hours % 12 + (*is_afternoon_ ? 12 : 0) : clock.hours;
    // A 60th second may have a fraction too.
    const std::optional<int64_t> minute = ExistingTime(hour, clock.minutes, 0);
    if (!minute || *minute + clock.Micros() > kMicrosPerDay) OutOfRange();
    return *minute + clock.Micros();
  }

  std::string ZoneText() const {
    const bool has_offset = zone_ && zone_->seconds_east;
    if (type_ == Oid::kTimeTz && !has_offset && (zone_ || HasSomeDate())) {
      throw SqlError("0A000", Quoted(text_) + " is not supported as a time with time zone. Give it an offset");
    }
    if (type_ == Oid::kTime && zone_ && !has_offset && !HasSomeDate()) Malformed();
    if (!zone_ || type_ == Oid::kTime || type_ == Oid::kTimestamp) return "";
    return zone_->seconds_east ? OffsetText(*zone_->seconds_east) : " " + zone_->place;
  }

  Oid type_;
  Bytes text_;
  std::vector<MomentWord> words_;
  size_t at_ = 0;

  std::optional<int64_t> year_;
  std::optional<int64_t> month_;
  std::optional<int64_t> day_;
  int64_t day_of_year_ = 1;
  bool has_short_year_ = false;
  bool has_month_name_ = false;
  std::optional<bool> has_weekday_;
  std::optional<bool> is_bc_;
  std::optional<bool> is_afternoon_;
  std::optional<WrittenClock> clock_;
  std::optional<WrittenZone> zone_;
};

/// Whole columns are written like this, and both read it alike.
bool IsPlainIso(Bytes text) {
  constexpr Bytes kShape = "0000-00-00 00:00:00.000000";
  if ((text.size() != 10 && text.size() < 19) || text.size() == 20 || text.size() > kShape.size()) return false;
  for (size_t i = 0; i < text.size(); i++) {
    if (kShape[i] == '0' ? !IsDigit(text[i]) : text[i] != kShape[i] && (i != 10 || text[i] != 'T')) return false;
  }
  const auto pair = [&](size_t at) { return at < text.size() ? (text[at] - '0') * 10 + text[at + 1] - '0' : 0; };
  const int year = pair(0) * 100 + pair(2);
  return year > 0 && ExistingDay(year, pair(5), pair(8)) && pair(11) < 24 && pair(14) < 60 && pair(17) < 60;
}

}  // namespace

std::string MomentForDuckDb(Oid type, Bytes text, Precision precision) {
  if (type != Oid::kTime && type != Oid::kTimeTz && IsPlainIso(text)) return std::string(text);
  return MomentText(type, text).ForDuckDb(precision);
}

}  // namespace duckseal::postgres

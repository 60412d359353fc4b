#include "server/dialect/values/moment_words.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/base/text.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Kind = MomentWord::Kind;

constexpr size_t kLongestText = 256;
constexpr Bytes kSpaces = " \t\n\v\f\r";

bool IsLetter(char c) { return c >= 'a' && c <= 'z'; }

/// A number may follow these at once, as in `1h30m`. Other letters before a number begin a time zone, as in `utc+3`.
bool IsKeyword(Bytes name) {
  static const std::set<Bytes> kWords = {"ad", "am", "at", "bc", "d", "h", "j", "jd", "m", "on", "pm", "s", "t", "y"};
  return kWords.count(name) > 0 || MonthNamed(name) || IsWeekdayName(name);
}

class WordCutter {
 public:
  explicit WordCutter(Bytes text) : text_(Lower(text)) {}

  std::vector<MomentWord> All() {
    std::vector<MomentWord> words;
    words.reserve(4);
    while (at_ < text_.size()) {
      start_ = at_;
      const char first = text_[at_++];
      const bool is_sign = first == '+' || first == '-';
      if (IsDigit(first) || IsLetter(first) || first == '.' || is_sign) {
        const Kind kind = is_sign ? AfterSign() : IsLetter(first) ? AfterLetter() : AfterDigit(first);
        words.push_back({kind, text_.substr(start_, at_ - start_)});
      } else if ((first < ' ' || first > '~') && kSpaces.find(first) == Bytes::npos) {
        return {};
      }
    }
    return words;
  }

 private:
  /// It is 0 at the end.
  char Next() const { return text_[at_]; }
  bool Sees(Bytes marks) const { return marks.find(Next()) != Bytes::npos; }

  void SkipDigitsAnd(Bytes marks) {
    while (IsDigit(Next()) || Sees(marks)) at_++;
  }

  void SkipLetters() {
    while (IsLetter(Next())) at_++;
  }

  Kind Joined(Bytes marks) {
    while (IsDigit(Next()) || IsLetter(Next()) || Sees(marks)) at_++;
    return Kind::kJoined;
  }

  Kind AfterDigit(char first) {
    SkipDigitsAnd("");
    if (first == '.' || !Sees(":-/.")) return Kind::kNumber;
    const std::string mark(1, text_[at_++]);
    if (mark == ":") {
      SkipDigitsAnd(":.");
      return Kind::kClock;
    }
    if (!IsDigit(Next())) return Joined(mark);
    SkipDigitsAnd("");
    if (mark == "." && !Sees(mark)) return Kind::kNumber;
    SkipDigitsAnd(mark);
    return Kind::kJoined;
  }

  Kind AfterLetter() {
    SkipLetters();
    const bool has_number = Sees("+") || IsDigit(Next());
    const bool goes_on = Sees("-/.") || (has_number && !IsKeyword(Bytes(text_).substr(start_, at_ - start_)));
    return goes_on ? Joined("+-/_.:") : Kind::kName;
  }

  Kind AfterSign() {
    while (Sees(kSpaces)) text_.erase(at_, 1);
    if (!IsDigit(Next())) {
      SkipLetters();
      return Kind::kName;
    }
    SkipDigitsAnd(":.-");
    return Kind::kSigned;
  }

  std::string text_;
  size_t start_ = 0;
  size_t at_ = 0;
};

}  // namespace

std::vector<MomentWord> MomentWords(Bytes text) {
  text = Trim(text);
  return text.size() > kLongestText ? std::vector<MomentWord>() : WordCutter(text).All();
}

std::optional<WrittenClock> WrittenClock::Parse(Bytes text, bool starts_with_minutes) {
  const size_t point = text.find('.');
  std::vector<Bytes> parts = Split(text.substr(0, point), ':');
  if (parts.size() == 2) parts.insert(starts_with_minutes || point != Bytes::npos ? parts.begin() : parts.end(), "0");
  if (parts.size() != 3) return std::nullopt;
  const std::optional<int64_t> hours = ParseCount(parts[0]);
  const std::optional<int64_t> minutes = ParseCount(parts[1]);
  const std::optional<int64_t> seconds = ParseCount(parts[2]);
  const Bytes fraction = point == Bytes::npos ? "0" : text.substr(point + 1);
  if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 60 || !IsDigits(fraction)) return std::nullopt;
  return WrittenClock{*hours, *minutes, *seconds, std::string(fraction)};
}

int64_t WrittenClock::Micros() const {
  return seconds * kMicrosPerSecond + std::llrint(FractionOf(fraction) * kMicrosPerSecond);
}

std::optional<int64_t> ParseCount(Bytes digits) {
  const uint64_t count = ParseUnsigned(digits).value_or(UINT64_MAX);
  return count > INT64_MAX ? std::nullopt : std::optional(static_cast<int64_t>(count));
}

double FractionOf(Bytes digits) {
  const std::string text = "0." + std::string(digits);
  double fraction = 0;
  std::from_chars(text.data(), text.data() + text.size(), fraction);
  return fraction;
}

std::optional<int> MonthNamed(Bytes name) {
  for (int month = 1; month <= 12; month++) {
    const Bytes whole = MonthNames()[month - 1];
    if (name == whole || name == whole.substr(0, 3)) return month;
  }
  return name == "sept" ? std::optional(9) : std::nullopt;
}

bool IsWeekdayName(Bytes name) {
  const auto is_it = [&](Bytes whole) { return name == whole || name == whole.substr(0, 3); };
  return std::any_of(WeekdayNames().begin(), WeekdayNames().end(), is_it) || name == "tues" || name == "weds" ||
         name == "thur" || name == "thurs";
}

}  // namespace duckseal::postgres

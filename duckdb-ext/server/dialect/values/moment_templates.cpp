#include "server/dialect/values/moment_templates.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/cancellation.hpp"

namespace duckseal::postgres {
namespace {

using Field = TemplatePiece::Field;

constexpr size_t kLongestTemplate = 4096;

struct Pattern {
  Bytes name;
  Field field;
  size_t width;
};

/// Each comes before any that it begins with.
const std::vector<Pattern>& Patterns() {
  // clang-format off
  static const std::vector<Pattern> kPatterns = {
      {"A.D.", Field::kEra, 4}, {"B.C.", Field::kEra, 4}, {"AD", Field::kEra, 2}, {"BC", Field::kEra, 2},
      {"A.M.", Field::kHalfOfDay, 4}, {"P.M.", Field::kHalfOfDay, 4},
      {"AM", Field::kHalfOfDay, 2}, {"PM", Field::kHalfOfDay, 2},
      {"MONTH", Field::kMonthName, 9}, {"MON", Field::kMonthName, 3}, {"RM", Field::kRomanMonth, 4},
      {"DAY", Field::kWeekdayName, 9}, {"DY", Field::kWeekdayName, 3},
      {"TZH", Field::kOffsetHours, 2}, {"TZM", Field::kOffsetMinutes, 2}, {"TZ", Field::kZone, 0},
      {"OF", Field::kOffset, 2}, {"FX", Field::kExactly, 0},
      {"CC", Field::kCentury, 2}, {"Y,YYY", Field::kYearWithComma, 3},
      {"YYYY", Field::kYear, 4}, {"YYY", Field::kYear, 3}, {"YY", Field::kYear, 2}, {"Y", Field::kYear, 1},
      {"Q", Field::kQuarter, 1}, {"MM", Field::kMonth, 2}, {"WW", Field::kWeek, 2}, {"W", Field::kWeekOfMonth, 1},
      {"DDD", Field::kDayOfYear, 3}, {"DD", Field::kDay, 2}, {"D", Field::kWeekday, 1}, {"J", Field::kJulian, 1},
      {"IDDD", Field::kIsoDayOfYear, 3}, {"ID", Field::kIsoWeekday, 1}, {"IW", Field::kIsoWeek, 2},
      {"IYYY", Field::kIsoYear, 4}, {"IYY", Field::kIsoYear, 3}, {"IY", Field::kIsoYear, 2}, {"I", Field::kIsoYear, 1},
      {"HH24", Field::kHour24, 2}, {"HH12", Field::kHour12, 2}, {"HH", Field::kHour12, 2}, {"MI", Field::kMinute, 2},
      {"SSSSS", Field::kSecondOfDay, 5}, {"SSSS", Field::kSecondOfDay, 4}, {"SS", Field::kSecond, 2},
      {"MS", Field::kFraction, 3}, {"US", Field::kFraction, 6},
      {"FF1", Field::kFraction, 1}, {"FF2", Field::kFraction, 2}, {"FF3", Field::kFraction, 3},
      {"FF4", Field::kFraction, 4}, {"FF5", Field::kFraction, 5}, {"FF6", Field::kFraction, 6}};
  // clang-format on
  return kPatterns;
}

Bytes Take(Bytes& rest, size_t size) {
  const Bytes taken = rest.substr(0, size);
  rest.remove_prefix(taken.size());
  return taken;
}

bool Sees(Bytes rest, Bytes upper) { return StartsWith(rest, upper) || StartsWith(rest, Lower(upper)); }

bool Sees(Bytes rest, const Pattern& pattern) {
  const bool is_name = pattern.field == Field::kMonthName || pattern.field == Field::kWeekdayName;
  return Sees(rest, pattern.name) || (is_name && StartsWith(rest, pattern.name[0] + Lower(pattern.name.substr(1))));
}

TemplatePiece TakeCharacter(Bytes& rest, Field field) {
  if (rest.size() > 1 && rest[0] == '\\' && (field == Field::kQuotedText || rest[1] == '"')) rest.remove_prefix(1);
  size_t size = 1;
  while (size < rest.size() && (static_cast<uint8_t>(rest[size]) & 0xC0U) == 0x80U) size++;
  TemplatePiece piece;
  piece.field = field;
  piece.text = Take(rest, size);
  return piece;
}

}  // namespace

MomentTemplate ParseMomentTemplate(Bytes text) {
  if (text.size() > kLongestTemplate) throw SqlError("54000", "a template may have 4,096 bytes");
  MomentTemplate pieces;
  while (!text.empty()) {
    NoteWork(Patterns().size());
    const bool is_trimmed = Sees(text, "FM");
    const bool is_translated = Sees(text, "TM");
    if (is_trimmed || is_translated) Take(text, 2);
    const auto pattern =
        std::find_if(Patterns().begin(), Patterns().end(), [&](const Pattern& each) { return Sees(text, each); });
    if (pattern != Patterns().end()) {
      const std::string written(Take(text, pattern->name.size()));
      const std::string suffix(Sees(text, "TH") || StartsWith(text, "SP") ? Take(text, 2) : "");
      pieces.push_back(
          {pattern->field, written, pattern->width, is_trimmed, is_translated, suffix == "SP" ? "" : suffix});
    } else if (StartsWith(text, "\"")) {
      Take(text, 1);
      while (!text.empty() && text[0] != '"') pieces.push_back(TakeCharacter(text, Field::kQuotedText));
      Take(text, 1);
    } else if (!text.empty()) {
      pieces.push_back(TakeCharacter(text, Field::kText));
    }
  }
  return pieces;
}

std::vector<Bytes> WordsFor(const TemplatePiece& piece) {
  if (piece.field == Field::kEra) return Split(piece.width == 2 ? "ad bc" : "a.d. b.c.", ' ');
  if (piece.field == Field::kHalfOfDay) return Split(piece.width == 2 ? "am pm" : "a.m. p.m.", ' ');
  if (piece.field == Field::kRomanMonth) return Split("i ii iii iv v vi vii viii ix x xi xii", ' ');
  std::vector<Bytes> names = piece.field == Field::kMonthName ? MonthNames() : WeekdayNames();
  for (Bytes& name : names) name = name.substr(0, piece.width);
  return names;
}

}  // namespace duckseal::postgres

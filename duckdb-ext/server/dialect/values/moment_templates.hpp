#pragma once

// The templates of to_char, to_date and to_timestamp.

#include <optional>

#include "server/dialect/values/calendar.hpp"

namespace duckseal::postgres {

struct TemplatePiece {
  /// Those from `kCentury` on are numbers.
  enum class Field : uint8_t {
    /// One character that stands for itself.
    kText,
    /// The same, in quotes.
    kQuotedText,
    /// FX
    kExactly,
    kEra,
    kHalfOfDay,
    kMonthName,
    kRomanMonth,
    kWeekdayName,
    kZone,
    kOffset,
    kOffsetHours,
    kCentury,
    kYear,
    kYearWithComma,
    kQuarter,
    kMonth,
    kWeek,
    kWeekOfMonth,
    kDayOfYear,
    kDay,
    kWeekday,
    kIsoYear,
    kIsoWeek,
    kIsoDayOfYear,
    kIsoWeekday,
    kJulian,
    kHour24,
    kHour12,
    kMinute,
    kSecond,
    kSecondOfDay,
    kFraction,
    kOffsetMinutes,
  };

  Field field = Field::kText;
  /// As it was written.
  std::string text;
  /// In digits or letters.
  size_t width = 0;
  /// FM
  bool is_trimmed = false;
  /// TM. Names are in English all the same, but are not padded.
  bool is_translated = false;
  /// "TH" or "th", if the number is an ordinal.
  std::string suffix;

  bool IsText() const { return field <= Field::kQuotedText; }
  bool IsNumber() const { return field >= Field::kCentury; }
};
using MomentTemplate = std::vector<TemplatePiece>;

MomentTemplate ParseMomentTemplate(Bytes text);
/// What a field of words can be, in lower case: AD and BC, AM and PM, the months or the days from Sunday.
std::vector<Bytes> WordsFor(const TemplatePiece& piece);

// moment_writing.cpp

struct ZoneOfMoment {
  /// As DuckDB calls it. Empty for a timestamp without one.
  Bytes place;
  int64_t seconds_east = 0;
};
std::string FormatMoment(int64_t local, const ZoneOfMoment& zone, const MomentTemplate& pieces);
std::string FormatInterval(const Interval& interval, const MomentTemplate& pieces);

// moment_reading.cpp

struct MomentRead {
  int64_t days = 0;
  int64_t micros = 0;
  std::optional<int64_t> seconds_east;
  /// Of a second, to which it is to be rounded.
  int32_t places = 6;
};
MomentRead ReadMoment(Bytes text, const MomentTemplate& pieces);

}  // namespace duckseal::postgres

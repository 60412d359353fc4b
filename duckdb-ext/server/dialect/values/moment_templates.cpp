#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/templates.hpp"

namespace duckseal::postgres {
namespace {

/// Each comes before any that it begins with.
constexpr Bytes kFields =
    "A.D. A.M. AD AM B.C. BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 HH24 HH12 HH IDDD ID IW IYYY IYY IY I J MI MM "
    "MONTH MON MS OF P.M. PM Q RM SSSSS SSSS SS TZH TZM TZ US WW W YYYY YYY YY Y";
constexpr Bytes kMonths = "January February March April May June July August September October November December";
constexpr Bytes kWeekdays = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
constexpr Bytes kRomanMonths = "I II III IV V VI VII VIII IX X XI XII";
constexpr size_t kLongestName = 9;
constexpr int64_t kJulianDayOf1970 = 2'440'588;

struct Piece {
  /// In upper case. Empty for text that stands for itself.
  std::string field;
  /// As it was written.
  std::string text;
  bool is_padded = true;
  /// "TH" or "th", if the number is an ordinal.
  std::string suffix;
};

bool TakePrefix(Bytes& rest, Bytes upper) {
  const bool is_found = StartsWith(rest, upper) || StartsWith(rest, Lower(upper));
  if (is_found) rest.remove_prefix(upper.size());
  return is_found;
}

std::string TakeLiteral(Bytes& rest) {
  std::string text;
  const bool is_quoted = TakePrefix(rest, "\"");
  while (!rest.empty() && !(is_quoted && TakePrefix(rest, "\""))) {
    if (rest.size() > 1 && rest[0] == '\\' && (is_quoted || rest[1] == '"')) rest.remove_prefix(1);
    text += rest[0];
    rest.remove_prefix(1);
    if (!is_quoted) break;
  }
  return text;
}

std::vector<Piece> ParseTemplate(Bytes rest) {
  static const std::vector<Bytes> kFieldList = Split(kFields, ' ');
  std::vector<Piece> pieces;
  while (!rest.empty()) {
    Piece piece;
    TakePrefix(rest, "FX");
    piece.is_padded = !TakePrefix(rest, "FM") && !TakePrefix(rest, "TM");
    const auto field = std::find_if(kFieldList.begin(), kFieldList.end(), [&](Bytes name) {
      if (rest.empty() || (rest[0] != name[0] && rest[0] != name[0] - 'A' + 'a')) return false;
      const bool is_name = name == "DAY" || name == "DY" || StartsWith(name, "MON");
      return StartsWith(rest, name) || StartsWith(rest, Lower(name)) ||
             (is_name && StartsWith(rest.substr(1), Lower(name.substr(1))));
    });
    if (field == kFieldList.end()) {
      piece.text = TakeLiteral(rest);
    } else {
      piece.field = *field;
      piece.text = rest.substr(0, field->size());
      rest.remove_prefix(field->size());
      const Bytes following = rest.substr(0, 2);
      if (TakePrefix(rest, "TH")) piece.suffix = following;
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

class Moment {
 public:
  Moment(int64_t local_micros, int64_t seconds_east)
      : days_(FloorDivide(local_micros, kMicrosPerDay)),
        micros_((local_micros % kMicrosPerDay + kMicrosPerDay) % kMicrosPerDay),
        seconds_east_(seconds_east),
        date_(Day::Since1970(days_)),
        iso_weekday_((date_.weekday + 6) % 7 + 1),
        // An ISO week belongs to the year of its Thursday.
        thursday_(Day::Since1970(days_ - iso_weekday_ + 4)) {}

  struct Number {
    int64_t value;
    size_t width;
  };

  std::optional<Number> NumberFor(const std::string& field) const {
    const int64_t seconds = micros_ / 1'000'000;
    const int iso_week = (thursday_.day_of_year - 1) / 7 + 1;
    const auto year = [&](int64_t since_zero) {
      const int64_t value = since_zero > 0 ? since_zero : 1 - since_zero;
      constexpr std::array<int64_t, 4> kModuli = {10, 100, 1000, INT64_MAX};
      return Number{value % kModuli.at(field.size() - 1), field.size()};
    };
    if (field[0] == 'Y') return year(date_.year);
    if (field == "I" || StartsWith(field, "IY")) return year(thursday_.year);
    if (StartsWith(field, "SSSS")) return Number{seconds, 0};
    if (field == "HH24") return Number{seconds / 3600, 2};
    if (field[0] == 'H') return Number{(seconds / 3600 + 11) % 12 + 1, 2};
    if (field == "MI") return Number{seconds / 60 % 60, 2};
    if (field == "SS") return Number{seconds % 60, 2};
    if (field == "MM") return Number{date_.month, 2};
    if (field == "DD") return Number{date_.day, 2};
    if (field == "DDD") return Number{date_.day_of_year, 3};
    if (field == "D") return Number{date_.weekday + 1, 1};
    if (field == "ID") return Number{iso_weekday_, 1};
    if (field == "IDDD") return Number{(iso_week - 1) * 7 + iso_weekday_, 3};
    if (field == "IW") return Number{iso_week, 2};
    if (field == "WW") return Number{(date_.day_of_year - 1) / 7 + 1, 2};
    if (field == "W") return Number{(date_.day - 1) / 7 + 1, 1};
    if (field == "Q") return Number{(date_.month - 1) / 3 + 1, 1};
    if (field == "CC") return Number{date_.year > 0 ? (date_.year - 1) / 100 + 1 : date_.year / 100 - 1, 2};
    if (field == "J") return Number{days_ + kJulianDayOf1970, 0};
    return std::nullopt;
  }

  struct Word {
    std::string text;
    size_t width = 0;
  };

  Word WordFor(const std::string& field) const {
    const std::string fraction = Padded(micros_ % 1'000'000, 6);
    const std::string offset = OffsetText(seconds_east_ / 60 * 60);
    const std::string short_offset = EndsWith(offset, ":00") ? offset.substr(0, 3) : offset;
    if (StartsWith(field, "FF")) return {fraction.substr(0, field[2] - '0')};
    if (field == "MS" || field == "US") return {fraction.substr(0, field == "MS" ? 3 : 6)};
    if (field == "TZH" || field == "TZM") return {field == "TZH" ? offset.substr(0, 3) : offset.substr(4)};
    if (field == "OF" || field == "TZ") return {field == "TZ" && seconds_east_ == 0 ? "UTC" : short_offset};
    if (field == "RM") return {std::string(Split(kRomanMonths, ' ').at(date_.month - 1)), 4};
    if (field[0] == 'M' || field[0] == 'D') {
      const std::string name(field[0] == 'M' ? Split(kMonths, ' ').at(date_.month - 1)
                                             : Split(kWeekdays, ' ').at(date_.weekday));
      return field == "MONTH" || field == "DAY" ? Word{name, kLongestName} : Word{name.substr(0, 3)};
    }
    const bool is_half_of_day = field.find('M') != std::string::npos;
    const std::string mark = is_half_of_day   ? (micros_ < kMicrosPerDay / 2 ? "AM" : "PM")
                             : date_.year > 0 ? "AD"
                                              : "BC";
    return {field.size() == 2 ? mark : std::string{mark[0], '.', mark[1], '.'}};
  }

 private:
  int64_t days_;
  int64_t micros_;
  int64_t seconds_east_;
  Day date_;
  int iso_weekday_;
  Day thursday_;
};

std::string OrdinalSuffix(int64_t value) {
  if (value % 100 / 10 == 1) return "th";
  return value % 10 == 1 ? "st" : value % 10 == 2 ? "nd" : value % 10 == 3 ? "rd" : "th";
}

/// In upper or lower case if `model` is all in that case.
std::string InCaseOf(const std::string& model, const std::string& text) {
  return model == Upper(model) ? Upper(text) : model == Lower(model) ? Lower(text) : text;
}

}  // namespace

std::string FormatMoment(int64_t local_micros, int64_t seconds_east, Bytes pattern) {
  const Moment moment(local_micros, seconds_east);
  std::string text;
  for (const Piece& piece : ParseTemplate(pattern)) {
    if (piece.field.empty()) {
      text += piece.text;
    } else if (const auto number = moment.NumberFor(piece.field)) {
      text += Padded(number->value, piece.is_padded ? number->width : 0);
      if (!piece.suffix.empty()) text += InCaseOf(piece.suffix, OrdinalSuffix(number->value));
    } else {
      const Moment::Word word = moment.WordFor(piece.field);
      text += InCaseOf(piece.text, word.text);
      if (piece.is_padded && word.width > word.text.size()) text.append(word.width - word.text.size(), ' ');
    }
  }
  return text;
}

std::string StrptimeFormat(Bytes pattern) {
  static const std::map<std::string, std::string> kSpecifiers = {
      {"YYYY", "%Y"}, {"YY", "%y"},   {"MM", "%m"}, {"MONTH", "%B"}, {"MON", "%b"}, {"DD", "%d"},
      {"DDD", "%j"},  {"DAY", "%A"},  {"DY", "%a"}, {"IYYY", "%G"},  {"IW", "%V"},  {"ID", "%u"},
      {"HH24", "%H"}, {"HH12", "%I"}, {"HH", "%I"}, {"MI", "%M"},    {"SS", "%S"},  {"MS", "%g"},
      {"US", "%f"},   {"AM", "%p"},   {"PM", "%p"}, {"OF", "%z"}};
  std::string format;
  for (const Piece& piece : ParseTemplate(pattern)) {
    if (piece.field.empty()) {
      for (const char c : piece.text) format.append(c == '%' ? 2 : 1, c);
    } else if (const auto found = kSpecifiers.find(piece.field); found != kSpecifiers.end()) {
      format += found->second;
    } else {
      throw SqlError("0A000", "the template's " + Quoted(piece.text) + " cannot be used to read a date. Use strptime");
    }
  }
  return format;
}

}  // namespace duckseal::postgres

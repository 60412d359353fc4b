#include "server/dialect/values/number_templates.hpp"

#include <algorithm>
#include <array>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

using Part = NumberTemplate::Part;

constexpr size_t kLongestTemplate = 4096;

struct NumberPattern {
  Bytes capitals;
  Part part;
};

/// One that begins with another comes before it.
constexpr std::array<NumberPattern, 20> kPatterns = {{
    {"9", Part::kNine},      {"0", Part::kZero},        {".", Part::kPoint},    {"D", Part::kPoint},
    {",", Part::kSeparator}, {"G", Part::kSeparator},   {"L", Part::kCurrency}, {"MI", Part::kMinus},
    {"PL", Part::kPlus},     {"SG", Part::kEitherSign}, {"SP", Part::kIgnored}, {"S", Part::kSignAtDigits},
    {"PR", Part::kBrackets}, {"TH", Part::kOrdinal},    {"RN", Part::kRoman},   {"V", Part::kShift},
    {"FM", Part::kCompact},  {"EEEE", Part::kExponent}, {"B", Part::kIgnored},  {"C", Part::kIgnored},
}};

bool IsSign(Part part) { return part >= Part::kSignAtDigits && part <= Part::kBrackets; }

/// Whether a pattern may come anywhere after another.
bool MayFollow(Part earlier, Part later) {
  const auto either_is = [&](Part part) { return earlier == part || later == part; };
  if (either_is(Part::kRoman)) return either_is(Part::kCompact);
  if (earlier == Part::kExponent) return false;
  if (later == Part::kExponent) return !IsSign(earlier) && earlier != Part::kCompact && earlier != Part::kShift;
  if (IsSign(earlier) && IsSign(later)) return !either_is(Part::kSignAtDigits) && !either_is(Part::kBrackets);
  if (earlier == Part::kBrackets) return later != Part::kNine && later != Part::kZero;
  return !either_is(Part::kPoint) || (earlier != later && !either_is(Part::kShift));
}

}  // namespace

NumberTemplate::NumberTemplate(Bytes text) {
  if (text.size() > kLongestTemplate) throw SqlError("54000", "a template may have 4,096 bytes");
  bool is_quoted = false;
  while (!text.empty()) {
    const auto* pattern = std::find_if(kPatterns.begin(), kPatterns.end(), [&](const NumberPattern& each) {
      return StartsWith(text, each.capitals) || StartsWith(text, Lower(each.capitals));
    });
    if (text[0] == '"') {
      is_quoted = !is_quoted;
      text.remove_prefix(1);
    } else if (is_quoted || pattern == kPatterns.end()) {
      TakeLiteral(text, text.size() > 1 && text[0] == '\\' && (is_quoted || text[1] == '"'));
    } else {
      Add(pattern->part, text.substr(0, pattern->capitals.size()));
      text.remove_prefix(pattern->capitals.size());
    }
  }
}

void NumberTemplate::TakeLiteral(Bytes& rest, bool is_escaped) {
  if (is_escaped) rest.remove_prefix(1);
  slots.push_back({Part::kLiteral, std::string(TakeFirstCharacter(rest))});
}

void NumberTemplate::RequireFits(Part part, Bytes text) const {
  for (const NumberPattern& earlier : kPatterns) {
    if (!Has(earlier.part) || MayFollow(earlier.part, part)) continue;
    throw SqlError("42601", "in a number's template, " + Quoted(text) + " cannot follow " + Quoted(earlier.capitals));
  }
}

void NumberTemplate::Add(Part part, Bytes text) {
  RequireFits(part, text);
  if (part == Part::kNine || part == Part::kZero) AddDigit(part);
  if (part == Part::kSignAtDigits && shift > 0) has_sign_first = true;
  parts_ |= 1U << static_cast<unsigned>(part);
  slots.push_back({part, std::string(text)});
}

void NumberTemplate::AddDigit(Part part) {
  const bool is_whole = !Has(Part::kPoint);
  if (is_whole && part == Part::kZero && !first_zero) first_zero = whole_digits - shift;
  if (is_whole && Has(Part::kSignAtDigits)) has_sign_first = true;
  if (part == Part::kNine && Has(Part::kShift)) shift++;
  (is_whole ? whole_digits : places)++;
  if (part == Part::kZero) zeros_end = whole_digits + places;
}

Bytes TakeFirstCharacter(Bytes& text) {
  size_t size = 1;
  while (size < text.size() && (static_cast<uint8_t>(text[size]) & 0xc0U) == 0x80U) size++;
  const Bytes character = text.substr(0, size);
  text.remove_prefix(character.size());
  return character;
}

}  // namespace duckseal::postgres

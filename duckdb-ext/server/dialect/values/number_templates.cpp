#include <algorithm>

#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/templates.hpp"

namespace duckseal::postgres {
namespace {

struct Slot {
  enum class Kind { kDigit, kPoint, kSeparator, kSign, kLiteral };
  Kind kind;
  std::string text;
};

using Kind = Slot::Kind;

struct NumberTemplate {
  explicit NumberTemplate(Bytes pattern) {
    const std::string upper = Upper(pattern);
    for (size_t i = 0; i < pattern.size();) i += Take(pattern.substr(i), Bytes(upper).substr(i));
  }

  std::vector<Slot> slots;
  bool is_padded = true;
  bool has_point = false;
  size_t whole_digits = 0;
  size_t places = 0;
  /// The digits from the first "0" before the point to the last one after it are always shown.
  size_t shown_whole_digits = 0;
  size_t shown_places = 0;
  /// What stands right before the number, by its sign.
  std::string plus = " ";
  std::string minus = "-";

 private:
  /// Returns how many characters it took.
  size_t Take(Bytes rest, Bytes upper) {
    for (const char* unsupported : {"EEEE", "PL", "RN", "TH", "V"}) {
      if (!StartsWith(upper, unsupported)) continue;
      throw SqlError("0A000", std::string("to_char does not support ") + unsupported + " for numbers. Use printf");
    }
    const Bytes pair = upper.substr(0, 2);
    const char c = upper[0];
    if (pair == "FM") {
      is_padded = false;
    } else if (pair == "MI" || pair == "SG" || pair == "PR") {
      slots.push_back({Kind::kSign, pair == "MI" ? " -" : pair == "SG" ? "+-" : " >"});
      plus = pair == "PR" ? " " : "";
      minus = pair == "PR" ? "<" : "";
    } else if (c == '"') {
      const Bytes quoted = rest.substr(1, rest.find('"', 1) - 1);
      slots.push_back({Kind::kLiteral, std::string(quoted)});
      return quoted.size() + 2;
    } else {
      TakeCharacter(c, rest[0]);
      return 1;
    }
    return 2;
  }

  void TakeCharacter(char upper, char as_written) {
    if (upper == '9' || upper == '0') {
      (has_point ? places : whole_digits)++;
      if (has_point && upper == '0') shown_places = places;
      if (!has_point && (upper == '0' || shown_whole_digits > 0)) shown_whole_digits++;
      slots.push_back({Kind::kDigit, ""});
    } else if (upper == '.' || upper == 'D') {
      if (has_point) throw SqlError("42601", "the template has more than one decimal point");
      has_point = true;
      slots.push_back({Kind::kPoint, "."});
    } else if (upper == ',' || upper == 'G') {
      slots.push_back({Kind::kSeparator, ","});
    } else if (upper == 'S' && whole_digits + places == 0) {
      plus = "+";
    } else if (upper == 'S') {
      slots.push_back({Kind::kSign, "+-"});
      plus = minus = "";
    } else {
      slots.push_back({Kind::kLiteral, std::string(1, upper == 'L' ? ' ' : as_written)});
    }
  }
};

/// One character for each digit of the template. A space stands for a digit that is left out.
std::string DigitsFor(const NumberTemplate& layout, const std::optional<Decimal>& number) {
  if (!number || number->whole.size() > layout.whole_digits) {
    std::string overflow(layout.whole_digits + layout.places, '#');
    return overflow;
  }
  std::string fraction = number->fraction;
  if (!layout.is_padded) fraction.resize(std::max(fraction.find_last_not_of('0') + 1, layout.shown_places));
  const size_t least = std::max<size_t>(layout.shown_whole_digits, fraction.empty() && layout.whole_digits > 0 ? 1 : 0);
  std::string whole = number->whole;
  whole.insert(0, least - std::min(least, whole.size()), '0');
  whole.insert(0, layout.whole_digits - whole.size(), ' ');
  fraction.resize(layout.places, ' ');
  return whole + fraction;
}

}  // namespace

std::string FormatNumber(Bytes number, Bytes pattern) {
  const NumberTemplate layout(pattern);
  std::optional<Decimal> value = Decimal::Parse(number);
  if (value) value = value->Rounded(layout.places);
  const bool is_negative = value ? value->is_negative : StartsWith(number, "-");
  const std::string digits = DigitsFor(layout, value);

  std::string text;
  const auto add = [&](Bytes part) {
    if (layout.is_padded || part != " ") text += part;
  };
  bool has_begun = false;
  size_t next_digit = 0;
  for (const Slot& slot : layout.slots) {
    const Bytes shown = slot.kind == Kind::kDigit ? Bytes(digits).substr(next_digit++, 1) : Bytes(slot.text);
    if (!has_begun && (slot.kind == Kind::kPoint || (slot.kind == Kind::kDigit && shown != " "))) {
      add(is_negative ? layout.minus : layout.plus);
      has_begun = true;
    }
    if (slot.kind == Kind::kLiteral) {
      text += shown;
    } else if (slot.kind == Kind::kSign) {
      add(shown.substr(is_negative ? 1 : 0, 1));
    } else {
      add(has_begun ? shown : " ");
    }
  }
  return text;
}

}  // namespace duckseal::postgres

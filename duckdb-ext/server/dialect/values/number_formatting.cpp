// to_char of numbers.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/number_templates.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Part = NumberTemplate::Part;

std::string InCaseOf(Bytes pattern, Bytes capitals) {
  return pattern == Upper(pattern) ? std::string(capitals) : Lower(capitals);
}

std::string Roman(const Numeric& number, const NumberTemplate& layout) {
  constexpr size_t kWidth = 15;
  constexpr std::array<Bytes, 10> kShapes = {"", "0", "00", "000", "01", "1", "10", "100", "1000", "02"};
  const std::optional<Int128> whole = number.AsScaled(0);
  if (!whole || *whole != static_cast<int32_t>(*whole)) throw SqlError("22003", "integer out of range");
  std::string numeral(*whole < 1 || *whole > 3999 ? kWidth : 0, '#');
  const std::string digits = numeral.empty() ? std::to_string(static_cast<int>(*whole)) : "";
  for (size_t at = 0; at < digits.size(); at++) {
    const Bytes one_five_ten = Bytes("IVXLCDM").substr(2 * (digits.size() - 1 - at));
    for (const char letter : kShapes.at(digits[at] - '0')) numeral += one_five_ten.at(letter - '0');
  }
  if (!layout.Has(Part::kCompact)) numeral.insert(0, kWidth - numeral.size(), ' ');
  std::string text;
  for (const auto& slot : layout.slots) {
    if (slot.part != Part::kCompact) text += slot.part == Part::kRoman ? InCaseOf(slot.text, numeral) : slot.text;
  }
  return text;
}

std::string OrdinalEnding(Bytes digits) {
  if (!IsDigits(digits)) throw SqlError("22P02", Quoted(digits) + " is not a number");
  const char last = digits.size() > 1 && digits[digits.size() - 2] == '1' ? '0' : digits.back();
  return last == '1' ? "ST" : last == '2' ? "ND" : last == '3' ? "RD" : "TH";
}

/// A number that has been rounded, laid into the template's digits and its point, which are its *cells*.
class NumberCells {
 public:
  /// `places` are fewer than the template's if a float has no more.
  NumberCells(Bytes number, size_t places, const NumberTemplate& layout)
      : layout_(layout),
        is_compact_(layout.Has(Part::kCompact)),
        is_negative_(StartsWith(number, "-")),
        digits_(number.substr(is_negative_ ? 1 : 0)),
        last_cell_(layout.whole_digits + places - (layout.Has(Part::kPoint) ? 0 : 1)) {
    const size_t whole_size = std::min(digits_.find('.'), digits_.size());
    if (whole_size > layout.whole_digits) {
      digits_ = std::string(layout.whole_digits, '#') + "." + std::string(places, '#');
    }
    padding_ = layout.whole_digits - std::min(whole_size, layout.whole_digits);
    first_shown_ = std::min(padding_, layout.first_zero.value_or(padding_));
    const size_t point = digits_.find('.');
    if (is_compact_ && layout.Has(Part::kPoint) && point != std::string::npos) {
      last_needed_ = std::max(padding_ + digits_.find_last_not_of('0'), layout.zeros_end);
      last_needed_ = std::min(last_needed_, padding_ + digits_.size() - 1);
    }
    // Below 1, the zero before the point is shown only if nothing else would be.
    has_bare_zero_ = digits_[0] == '0' && !layout.first_zero && places > 0;
    if (has_bare_zero_ && last_needed_ != padding_ + point) first_shown_++;
  }

  std::string Text() {
    for (const auto& slot : layout_.slots) {
      if (slot.part != Part::kNine && slot.part != Part::kZero && slot.part != Part::kPoint) {
        text_ += Ornament(slot);
      } else if (!AddCell(slot.part)) {
        break;
      }
    }
    return text_;
  }

 private:
  std::string Blank() const { return is_compact_ ? "" : " "; }
  std::string Sign() const { return is_negative_ ? "-" : "+"; }

  std::string SignBefore() const {
    if (layout_.Has(Part::kSignAtDigits)) return layout_.has_sign_first ? Sign() : "";
    if (layout_.Has(Part::kMinus) || layout_.Has(Part::kEitherSign)) return "";
    return !is_negative_ ? Blank() : layout_.Has(Part::kBrackets) ? "<" : "-";
  }

  std::string SignAfter() const {
    if (layout_.Has(Part::kBrackets)) return is_negative_ ? ">" : Blank();
    return layout_.Has(Part::kSignAtDigits) && !layout_.has_sign_first ? Sign() : "";
  }

  /// PostgreSQL ends the text where the number has nothing for a cell, as NaN has not for the places.
  bool AddCell(Part part) {
    const size_t cell = next_cell_++;
    follows_digit_ = false;
    if (cell == first_shown_) text_ += SignBefore();
    if (cell < first_shown_) {
      text_ += Blank();
    } else if (cell <= last_needed_ || part == Part::kZero) {
      if (cell >= padding_ + digits_.size()) return false;
      text_ += cell < padding_ ? '0' : digits_[cell - padding_];
      follows_digit_ = text_.back() != '.' && !(has_bare_zero_ && cell == padding_);
    }
    if (cell == last_cell_) text_ += SignAfter();
    return true;
  }

  std::string Ornament(const NumberTemplate::Slot& slot) const {
    switch (slot.part) {
      case Part::kLiteral:
        return slot.text;
      case Part::kSeparator:
        return follows_digit_ ? "," : Blank();
      case Part::kCurrency:
        return " ";
      case Part::kMinus:
        return is_negative_ ? "-" : Blank();
      case Part::kPlus:
        return is_negative_ ? Blank() : "+";
      case Part::kEitherSign:
        return Sign();
      case Part::kOrdinal:
        if (is_negative_ || digits_[0] == '#' || layout_.Has(Part::kPoint)) return "";
        return InCaseOf(slot.text, OrdinalEnding(digits_));
      default:
        return "";
    }
  }

  const NumberTemplate& layout_;
  bool is_compact_;
  bool is_negative_;
  std::string digits_;
  size_t last_cell_;
  /// The cells before the first digit.
  size_t padding_ = 0;
  size_t first_shown_ = 0;
  size_t last_needed_ = SIZE_MAX;
  bool has_bare_zero_ = false;

  size_t next_cell_ = 0;
  bool follows_digit_ = false;
  std::string text_;
};

std::string NoExponent(const NumberTemplate& layout) {
  constexpr size_t kSizeOfExponent = 4;
  return " " + std::string(layout.whole_digits, '#') + "." + std::string(layout.places + kSizeOfExponent, '#');
}

std::string WithRoomForSign(const std::string& number) { return StartsWith(number, "-") ? number : " " + number; }

std::string Printed(double number, std::chars_format format, size_t places) {
  if (!std::isfinite(number)) return Numeric::OfFloat(number).Text();
  std::string text(std::numeric_limits<double>::max_exponent10 + places + sizeof "-0.e+000", ' ');
  const char* end = std::to_chars(text.data(), text.data() + text.size(), number, format, static_cast<int>(places)).ptr;
  text.resize(end - text.data());
  return text;
}

}  // namespace

std::string FormatNumber(const Numeric& number, const NumberTemplate& layout) {
  const auto places = static_cast<int>(layout.places);
  if (layout.Has(Part::kRoman)) return Roman(number, layout);
  if (!layout.Has(Part::kExponent)) {
    const Numeric shifted = layout.shift == 0 ? number : number * Numeric::Of(1, -layout.shift);
    return NumberCells(shifted.Rounded(places).Text(), layout.places, layout).Text();
  }
  if (!number.IsFinite()) return NoExponent(layout);
  const int exponent = number.IsZero() ? 0 : number.Exponent();
  const std::string first = number.DividedBy(Numeric::Of(1, -exponent), places).Text();
  return WithRoomForSign(first) + (exponent < 0 ? "e" : "e+") + Padded(exponent, 2);
}

template <class Float>
std::string FormatFloat(Float number, const NumberTemplate& layout) {
  constexpr size_t kSureDigits = std::numeric_limits<Float>::digits10;
  if (layout.Has(Part::kRoman)) return Roman(Numeric::OfFloat(std::nearbyint(number)), layout);
  if (layout.Has(Part::kExponent)) {
    if (!std::isfinite(number)) return NoExponent(layout);
    return WithRoomForSign(Printed(number, std::chars_format::scientific, layout.places));
  }
  number *= static_cast<Float>(std::pow(10.0, layout.shift));
  const size_t whole_size = Printed(std::abs(number), std::chars_format::fixed, 0).size();
  const size_t places = std::min(layout.places, kSureDigits - std::min(whole_size, kSureDigits));
  return NumberCells(Printed(number, std::chars_format::fixed, places), places, layout).Text();
}

template std::string FormatFloat(float number, const NumberTemplate& layout);
template std::string FormatFloat(double number, const NumberTemplate& layout);

}  // namespace duckseal::postgres

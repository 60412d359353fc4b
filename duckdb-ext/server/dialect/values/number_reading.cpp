// to_number. It is as lenient as PostgreSQL's: most parts of a template pass over a character that they cannot use.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/number_templates.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/numeric_powers.hpp"

namespace duckseal::postgres {
namespace {

using Part = NumberTemplate::Part;

class NumberReader {
 public:
  NumberReader(Bytes text, const NumberTemplate& layout) : rest_(text), layout_(layout) {
    for (const auto& slot : layout.slots) Read(slot.part);
  }

  bool HasDigits() const { return !whole_.empty() || !fraction_.empty(); }

  Numeric Number() const {
    const Numeric number(sign_ == '-' || sign_ == '<', Natural::OfDigits(whole_ + fraction_),
                         static_cast<int>(fraction_.size()));
    if (Natural::OfDigits(whole_).DigitCount() > layout_.whole_digits) {
      throw SqlError("22003", "numeric field overflow");
    }
    return layout_.Has(Part::kShift) ? number * Power(Numeric::Of(10), Numeric::Of(-layout_.shift)) : number;
  }

 private:
  bool Sees(Bytes characters) const { return !rest_.empty() && characters.find(rest_[0]) != Bytes::npos; }

  bool Take(Bytes characters) {
    const bool is_there = Sees(characters);
    if (is_there) rest_.remove_prefix(1);
    return is_there;
  }

  bool TakeSign(Bytes signs) {
    if (Sees(signs)) sign_ = rest_[0];
    return Take(signs);
  }

  void SkipOrnament() {
    if (!Sees("0123456789.,+-")) TakeFirstCharacter(rest_);
  }

  void Read(Part part) {
    if (part == Part::kNine || part == Part::kZero || part == Part::kPoint) {
      ReadCell(part);
    } else if (part == Part::kMinus || part == Part::kPlus || part == Part::kEitherSign) {
      if (!TakeSign(part == Part::kMinus ? "-" : part == Part::kPlus ? "+" : "+-")) SkipOrnament();
    } else if (part == Part::kSeparator && !layout_.Has(Part::kCompact)) {
      Take(",");
    } else if (part == Part::kCurrency) {
      SkipOrnament();
    } else if (part == Part::kOrdinal && !layout_.Has(Part::kPoint)) {
      SkipOrnament();
      SkipOrnament();
    } else if (part == Part::kLiteral) {
      TakeFirstCharacter(rest_);
    }
  }

  /// A digit of the template takes the point too, and its point takes a digit.
  void ReadCell(Part part) {
    Take(" ");
    if (sign_ == 0 && !HasDigits() && part != Part::kPoint) TakeSign(layout_.Has(Part::kBrackets) ? "+-<" : "+-");
    if (rest_.empty()) return;
    const char c = rest_[0];
    rest_.remove_prefix(1);
    if (IsDigit(c) && has_point_ && fraction_.size() == layout_.places) return;
    const bool is_point = c == '.' && layout_.Has(Part::kPoint) && !has_point_;
    has_point_ = has_point_ || is_point;
    if (IsDigit(c)) (has_point_ ? fraction_ : whole_) += c;

    if (sign_ != 0 || !HasDigits()) return;
    if (layout_.Has(Part::kSignAtDigits) && (IsDigit(c) || is_point)) TakeSign("+-");
    const bool has_free_sign = layout_.Has(Part::kMinus) || layout_.Has(Part::kPlus) || layout_.Has(Part::kEitherSign);
    if (has_free_sign && (c == '+' || c == '-')) sign_ = c;
  }

  Bytes rest_;
  const NumberTemplate& layout_;
  char sign_ = 0;
  bool has_point_ = false;
  std::string whole_;
  std::string fraction_;
};

}  // namespace

Numeric ReadNumber(Bytes text, const NumberTemplate& layout) {
  if (layout.Has(Part::kExponent) || layout.Has(Part::kRoman)) {
    throw SqlError("0A000", "to_number does not support EEEE and RN. A cast to numeric reads an exponent");
  }
  const NumberReader reader(text, layout);
  if (!reader.HasDigits()) throw SqlError("22P02", "invalid input syntax for type numeric: " + Quoted(text));
  return reader.Number();
}

}  // namespace duckseal::postgres

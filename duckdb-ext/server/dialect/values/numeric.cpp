#include "server/dialect/values/numeric.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Kind = Numeric::Kind;

constexpr int kMostScaledDigits = 38;

constexpr std::array<UInt128, kMostScaledDigits + 1> kPowersOfTen = [] {
  std::array<UInt128, kMostScaledDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); i++) powers.at(i) = powers.at(i - 1) * 10;
  return powers;
}();

/// Whether the digits, with so many zeros after them, can be worked on as a machine's integer, which is much faster.
bool IsSmall(const Natural& digits, int zeros) { return digits.DigitCount() + zeros <= kMostScaledDigits; }

[[noreturn]] void ThrowOverflow() { throw SqlError("22003", "value overflows numeric format"); }

Numeric Infinite(int sign) {
  return Numeric::Special(sign == 0 ? Kind::kNan : sign < 0 ? Kind::kMinusInfinity : Kind::kInfinity);
}

/// PostgreSQL stores groups of four digits, counted from the point. This is the first one that is not 0.
struct LeadingGroup {
  int64_t position = 0;
  int value = 0;
};

LeadingGroup LeadingGroupOf(const Numeric& number) {
  if (number.IsZero()) return {};
  const int exponent = number.Exponent();
  LeadingGroup group{FloorDivide(exponent, 4), 0};
  for (int64_t power = exponent; power >= 4 * group.position; power--) {
    const int64_t place = power + number.Places();
    group.value = group.value * 10 + (place < 0 ? 0 : number.Digits().DigitAt(place));
  }
  return group;
}

int PlacesOfQuotient(const Numeric& dividend, const Numeric& divisor) {
  constexpr int64_t kSignificantDigits = 16;
  constexpr int64_t kMostPlacesChosen = 1000;
  const LeadingGroup above = LeadingGroupOf(dividend);
  const LeadingGroup below = LeadingGroupOf(divisor);
  const int64_t position = above.position - below.position - (above.value <= below.value ? 1 : 0);
  const auto places = std::max<int64_t>({kSignificantDigits - 4 * position, dividend.Places(), divisor.Places()});
  return static_cast<int>(std::min(places, kMostPlacesChosen));
}

std::optional<Numeric> SpecialNamed(Bytes text) {
  const std::string word = Lower(text.substr(0, sizeof "+infinity"));
  if (word == "nan") return Numeric::Special(Kind::kNan);
  const Bytes bare = Bytes(word).substr(StartsWith(word, "-") || StartsWith(word, "+") ? 1 : 0);
  if (bare == "inf" || bare == "infinity") return Infinite(word[0] == '-' ? -1 : 1);
  return std::nullopt;
}

bool TakeMinus(Bytes& text) {
  const bool is_negative = StartsWith(text, "-");
  if (is_negative || StartsWith(text, "+")) text.remove_prefix(1);
  return is_negative;
}

}  // namespace

void ThrowDivisionByZero() { throw SqlError("22012", "division by zero"); }

Numeric::Numeric(bool is_negative, Natural digits, int places)
    : digits_(std::move(digits)), places_(places), is_negative_(is_negative && !digits_.IsZero()) {
  if (places > kMostPlaces || (!digits_.IsZero() && Exponent() >= kMostWholeDigits)) ThrowOverflow();
  if (places < 0) digits_ = digits_.TimesPowerOfTen(-std::exchange(places_, 0));
}

Numeric Numeric::Of(Int128 digits, int places) {
  return {digits < 0, Natural(digits < 0 ? -static_cast<UInt128>(digits) : digits), places};
}

Numeric Numeric::Special(Kind kind) {
  Numeric number;
  number.kind_ = kind;
  number.is_negative_ = kind == Kind::kMinusInfinity;
  return number;
}

Numeric Numeric::OfFloat(double value, int significant_digits) {
  if (!std::isfinite(value)) return Infinite(std::isnan(value) ? 0 : value < 0 ? -1 : 1);
  std::array<char, 64> text{};
  const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::general, significant_digits).ptr;
  return Parse(Bytes(text.data(), end - text.data()));
}

std::optional<Numeric> Numeric::TryParse(Bytes text) {
  constexpr uint64_t kLargestExponent = INT32_MAX / 4;
  text = Trim(text);
  if (auto special = SpecialNamed(text)) return special;
  const bool is_negative = TakeMinus(text);
  int64_t exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != Bytes::npos) {
    Bytes written = text.substr(mark + 1);
    const bool is_small = TakeMinus(written);
    if (!IsDigits(written)) return std::nullopt;
    const uint64_t size = ParseUnsigned(written).value_or(UINT64_MAX);
    if (size > kLargestExponent) ThrowOverflow();
    exponent = is_small ? -static_cast<int64_t>(size) : static_cast<int64_t>(size);
    text = text.substr(0, mark);
  }
  const size_t point = std::min(text.find('.'), text.size());
  const Bytes fraction = text.substr(std::min(point + 1, text.size()));
  const std::string digits = std::string(text.substr(0, point)).append(fraction);
  if (!IsDigits(digits)) return std::nullopt;
  if (digits.size() > kLargestExponent) ThrowOverflow();
  return Numeric(is_negative, Natural::OfDigits(digits), static_cast<int>(fraction.size() - exponent));
}

Numeric Numeric::Parse(Bytes text) {
  if (std::optional<Numeric> number = TryParse(text)) return std::move(*number);
  throw SqlError("22P02", "invalid input syntax for type numeric: " + Quoted(text));
}

std::string Numeric::Text() const {
  if (!IsFinite()) return IsNan() ? "NaN" : is_negative_ ? "-Infinity" : "Infinity";
  std::string text = digits_.Digits();
  const auto places = static_cast<size_t>(places_);
  if (text.size() <= places) text.insert(0, places + 1 - text.size(), '0');
  if (places > 0) text.insert(text.size() - places, 1, '.');
  return is_negative_ ? "-" + text : text;
}

double Numeric::AsDouble() const {
  constexpr int kLargestExactPower = 22;
  if (!IsFinite()) return IsNan() ? NAN : Sign() * HUGE_VAL;
  // Both sides are exact doubles then, so the quotient is rounded once.
  if (digits_.DigitCount() <= std::numeric_limits<double>::digits10 && places_ <= kLargestExactPower) {
    const auto size = static_cast<double>(static_cast<int64_t>(digits_.Small()));
    return Sign() * size / static_cast<double>(kPowersOfTen.at(places_));
  }
  const std::string text = Text();
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw SqlError("22003", Quoted(text) + " is out of range for type double precision");
  }
  return value;
}

std::optional<Int128> Numeric::AsScaled(int places) const {
  if (!IsFinite() || (!IsZero() && Exponent() >= kMostScaledDigits)) return std::nullopt;
  const Numeric rounded = Rounded(places);
  if (rounded.digits_.DigitCount() > kMostScaledDigits) return std::nullopt;
  return rounded.Sign() * static_cast<Int128>(rounded.digits_.Small());
}

int Numeric::Compare(const Numeric& other) const {
  if (!IsFinite() || !other.IsFinite()) return static_cast<int>(kind_) - static_cast<int>(other.kind_);
  if (Sign() != other.Sign()) return Sign() - other.Sign();
  const int places = std::max(places_, other.places_);
  return Sign() *
         digits_.TimesPowerOfTen(places - places_).Compare(other.digits_.TimesPowerOfTen(places - other.places_));
}

Numeric Numeric::operator-() const { return IsFinite() ? Numeric(!is_negative_, digits_, places_) : Infinite(-Sign()); }

Numeric Numeric::operator+(const Numeric& other) const {
  if (IsNan() || other.IsNan()) return Special(Kind::kNan);
  if (!IsFinite() || !other.IsFinite())
    return Infinite((IsFinite() ? 0 : Sign()) + (other.IsFinite() ? 0 : other.Sign()));
  const int places = std::max(places_, other.places_);
  const Natural left = digits_.TimesPowerOfTen(places - places_);
  const Natural right = other.digits_.TimesPowerOfTen(places - other.places_);
  if (is_negative_ == other.is_negative_) return {is_negative_, left + right, places};
  if (left.Compare(right) >= 0) return {is_negative_, left - right, places};
  return {other.is_negative_, right - left, places};
}

Numeric Numeric::operator*(const Numeric& other) const {
  if (!IsFinite() || !other.IsFinite()) return Infinite(Sign() * other.Sign());
  if (!IsZero() && !other.IsZero() && Exponent() + other.Exponent() >= kMostWholeDigits) ThrowOverflow();
  Numeric product;
  product.digits_ = digits_ * other.digits_;
  product.places_ = places_ + other.places_;
  product.is_negative_ = is_negative_ != other.is_negative_;
  return product.Rounded(std::min(product.places_, kMostPlaces));
}

Numeric Numeric::operator/(const Numeric& divisor) const {
  return DividedBy(divisor, IsFinite() && divisor.IsFinite() ? PlacesOfQuotient(*this, divisor) : 0);
}

Numeric Numeric::operator%(const Numeric& divisor) const {
  if (IsNan() || divisor.IsNan()) return Special(Kind::kNan);
  if (divisor.IsZero()) ThrowDivisionByZero();
  if (!IsFinite()) return Special(Kind::kNan);
  if (!divisor.IsFinite()) return *this;
  const int places = std::max(places_, divisor.places_);
  const Natural whole = digits_.TimesPowerOfTen(places - places_);
  return {is_negative_, whole.DivideBy(divisor.digits_.TimesPowerOfTen(places - divisor.places_)).second, places};
}

Numeric Numeric::DividedBy(const Numeric& divisor, int places, Rounding rounding) const {
  if (IsNan() || divisor.IsNan()) return Special(Kind::kNan);
  if (divisor.IsZero()) ThrowDivisionByZero();
  if (!IsFinite()) return Infinite(divisor.IsFinite() ? Sign() * divisor.Sign() : 0);
  if (!divisor.IsFinite()) return {};
  const int shift = places + divisor.places_ - places_;
  if (shift >= 0 && IsSmall(digits_, shift) && IsSmall(divisor.digits_, 0)) {
    const UInt128 small_divisor = divisor.digits_.Small();
    const UInt128 half = rounding == Rounding::kHalfAwayFromZero ? small_divisor / 2 : 0;
    const UInt128 quotient = (digits_.Small() * kPowersOfTen.at(shift) + half) / small_divisor;
    return {is_negative_ != divisor.is_negative_, Natural(quotient), places};
  }
  const Natural below = divisor.digits_.TimesPowerOfTen(std::max(-shift, 0));
  auto [quotient, remainder] = digits_.TimesPowerOfTen(std::max(shift, 0)).DivideBy(below);
  if (rounding == Rounding::kHalfAwayFromZero && (remainder + remainder).Compare(below) >= 0) {
    quotient = quotient + Natural(1);
  }
  return {is_negative_ != divisor.is_negative_, std::move(quotient), places};
}

Numeric Numeric::Rounded(int places, Rounding rounding) const {
  if (!IsFinite()) return *this;
  places = std::clamp(places, -kMostWholeDigits - 1, kMostPlaces);
  if (places >= places_) return {is_negative_, digits_.TimesPowerOfTen(places - places_), places};
  if (places_ - places <= kMostScaledDigits && IsSmall(digits_, 0)) {
    const UInt128 unit = kPowersOfTen.at(places_ - places);
    const UInt128 half = rounding == Rounding::kHalfAwayFromZero ? unit / 2 : 0;
    return {is_negative_, Natural((digits_.Small() + half) / unit), places};
  }
  Natural kept = digits_.WithoutLastDigits(places_ - places);
  if (rounding == Rounding::kHalfAwayFromZero && digits_.DigitAt(places_ - places - 1) >= 5) kept = kept + Natural(1);
  return {is_negative_, std::move(kept), places};
}

}  // namespace duckseal::postgres

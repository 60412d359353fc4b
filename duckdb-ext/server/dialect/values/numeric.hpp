#pragma once

#include <optional>
#include <string>

#include "server/dialect/values/natural.hpp"

namespace duckseal::postgres {

/// PostgreSQL's `numeric` without a size. Each value has its own number of places, so 1.5 and 1.50 are equal but are
/// written differently. As there, it has up to 131,072 digits before the point and 16,383 after, and more is an error.
class Numeric {
 public:
  /// In their order. NaN is above all others, and equals itself.
  enum class Kind : uint8_t { kMinusInfinity, kFinite, kInfinity, kNan };

  static constexpr int kMostWholeDigits = 131'072;
  static constexpr int kMostPlaces = 16'383;

  Numeric() = default;
  /// `digits` / 10^`places`. Fewer places than none add zeros.
  Numeric(bool is_negative, Natural digits, int places);
  static Numeric Of(Int128 digits, int places = 0);
  static Numeric Special(Kind kind);
  /// Keeps that many significant digits: PostgreSQL takes 15 of a double, and 6 of a real.
  static Numeric OfFloat(double value, int significant_digits = 15);
  /// Takes what PostgreSQL takes. Gives nothing for other text.
  static std::optional<Numeric> TryParse(Bytes text);
  static Numeric Parse(Bytes text);

  Kind ItsKind() const { return kind_; }
  bool IsFinite() const { return kind_ == Kind::kFinite; }
  bool IsNan() const { return kind_ == Kind::kNan; }
  bool IsZero() const { return IsFinite() && digits_.IsZero(); }
  /// -1, 0 or 1. It is 0 for NaN.
  int Sign() const { return IsZero() || IsNan() ? 0 : is_negative_ ? -1 : 1; }
  int Places() const { return places_; }
  /// All of them, without the point.
  const Natural& Digits() const { return digits_; }
  /// The power of ten of the first digit that is not 0. The number must be finite, and not zero.
  int Exponent() const { return static_cast<int>(digits_.DigitCount()) - 1 - places_; }

  std::string Text() const;
  /// The nearest one. It is an error if that is infinite or zero, and the number is not.
  double AsDouble() const;
  /// The digits of the number once it is rounded to those places. Nothing, unless it is finite and they are at most 38.
  std::optional<Int128> AsScaled(int places) const;

  /// Below, at or above 0, as for `strcmp`.
  int Compare(const Numeric& other) const;
  Numeric operator-() const;
  Numeric Abs() const { return Sign() < 0 ? -*this : *this; }
  Numeric operator+(const Numeric& other) const;
  Numeric operator-(const Numeric& other) const { return *this + -other; }
  Numeric operator*(const Numeric& other) const;
  /// With as many places as PostgreSQL chooses, which give at least 16 significant digits.
  Numeric operator/(const Numeric& divisor) const;
  Numeric operator%(const Numeric& divisor) const;

  enum class Rounding : uint8_t { kHalfAwayFromZero, kTowardZero };
  Numeric DividedBy(const Numeric& divisor, int places, Rounding rounding = Rounding::kHalfAwayFromZero) const;
  /// `places` may be negative, and more than it has.
  Numeric Rounded(int places, Rounding rounding = Rounding::kHalfAwayFromZero) const;

  /// How DuckDB holds it. The bytes sort as the numbers do, so only equality needs `SortKeyOf`.
  std::string Encoded() const;
  /// Throws for bytes that `Encoded` cannot have made.
  static Numeric Decoded(Bytes bytes);
  /// Leaves out the number of places.
  static Bytes SortKeyOf(Bytes encoded);

 private:
  Natural digits_;
  int places_ = 0;
  bool is_negative_ = false;
  Kind kind_ = Kind::kFinite;
};

[[noreturn]] void ThrowDivisionByZero();

}  // namespace duckseal::postgres

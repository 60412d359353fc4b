#include "server/dialect/values/numeric_powers.hpp"

#include <algorithm>

#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/floats.hpp"

namespace duckseal::postgres {
namespace {

using Rounding = Numeric::Rounding;

constexpr int kSignificantDigits = 16;
constexpr int kMostPlacesChosen = 1000;
/// So many digits beyond those of a result take up the errors of the steps towards it.
constexpr int kGuardDigits = 20;
/// PostgreSQL takes e to this power for too large, and its inverse for zero.
constexpr int kExponentLimit = 6000;
/// With as many digits as PostgreSQL has, since they decide on the places of a power of ten.
constexpr double kDigitsPerExponent = 0.434294481903252;

[[noreturn]] void ThrowOverflow() { throw SqlError("22003", "value overflows numeric format"); }

/// A positive number, `digits` * 10^`exponent`. Unlike a Numeric, it can keep just its first digits at any size.
struct Floating {
  Natural digits{1};
  int64_t exponent = 0;

  static Floating Of(const Numeric& number) { return {number.Digits(), -number.Places()}; }

  Floating CutTo(size_t significant) const {
    const size_t cut = digits.DigitCount() - std::min(significant, digits.DigitCount());
    return {digits.WithoutLastDigits(cut), exponent + static_cast<int64_t>(cut)};
  }

  Floating Times(const Floating& other, size_t significant) const {
    return Floating{digits * other.digits, exponent + other.exponent}.CutTo(significant);
  }

  double RoughLogarithm() const {
    const Floating first = CutTo(kSignificantDigits);
    return std::log(static_cast<double>(first.digits.Small())) + static_cast<double>(first.exponent) * M_LN10;
  }
};

Natural Shifted(const Natural& digits, int64_t exponent) {
  return exponent < 0 ? digits.WithoutLastDigits(-exponent) : digits.TimesPowerOfTen(exponent);
}

Numeric Quotient(const Floating& dividend, const Floating& divisor, int places) {
  const Natural above = Shifted(dividend.digits, dividend.exponent - divisor.exponent + places + 1);
  return Numeric(false, above.DivideBy(divisor.digits).first, places + 1).Rounded(places);
}

Floating Raised(Floating base, uint64_t exponent, size_t significant) {
  Floating power;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) power = power.Times(base, significant);
    if (exponent > 1) base = base.Times(base, significant);
  }
  return power;
}

/// e to the size of `exponent`, which is below a million: Taylor's series for a small part of it, raised to the whole.
Floating PowerOfE(const Numeric& exponent, int significant) {
  constexpr Int128 kPartsPerUnit = 256;
  const Int128 size = exponent.Abs().AsScaled(0).value() + 1;
  uint64_t parts = 1;
  while (parts < size * kPartsPerUnit) parts *= 2;
  const Natural part = Shifted(exponent.Digits(), significant - exponent.Places()).DivideBy(Natural(parts)).first;
  Natural sum = Natural(1).TimesPowerOfTen(significant);
  Natural term = part;
  for (uint64_t index = 2; !term.IsZero(); index++) {
    sum = sum + term;
    term = (term * part).WithoutLastDigits(significant).DivideBy(Natural(index)).first;
  }
  return Raised({std::move(sum), -significant}, parts, significant);
}

Numeric ExponentialTo(int places, const Numeric& exponent) {
  if (exponent.Abs().Compare(Numeric::Of(kExponentLimit)) >= 0) {
    if (exponent.Sign() > 0) ThrowOverflow();
    return Numeric::Of(0, places);
  }
  const auto whole_digits = static_cast<int>(exponent.Rounded(0).AsDouble() * kDigitsPerExponent);
  const Floating power = PowerOfE(exponent, std::max(whole_digits + places, 0) + kGuardDigits);
  return exponent.Sign() < 0 ? Quotient({}, power, places) : Quotient(power, {}, places);
}

/// A double's logarithm leaves a factor so near to 1 that each term of the series for it gives ten more digits.
Numeric LogarithmTo(int places, const Numeric& number) {
  constexpr int kPlacesOfGuess = 12;
  const int working = places + kGuardDigits;
  const Floating value = Floating::Of(number).CutTo(working);
  const Numeric guess = Numeric::Of(std::llround(value.RoughLogarithm() * 1e12), kPlacesOfGuess);
  const Floating power = PowerOfE(guess, working);
  const Numeric factor =
      guess.Sign() < 0 ? Quotient(value.Times(power, working), {}, working) : Quotient(value, power, working);
  const Numeric lack = Numeric::Of(1) - factor;
  Numeric sum = guess;
  Numeric term = lack;
  for (int index = 1; !term.IsZero(); index++) {
    sum = sum - term.DividedBy(Numeric::Of(index), working);
    term = (term * lack).Rounded(working);
  }
  return sum.Rounded(places);
}

/// Of the first group of four digits that is not 0, counted from the point. PostgreSQL's estimates go by such groups.
int FirstGroup(const Numeric& number) {
  return number.IsZero() ? 0 : static_cast<int>(FloorDivide(number.Exponent(), 4));
}

/// About the power of ten of the logarithm's first digit.
int SizeOfLogarithm(const Numeric& number) {
  const Numeric distance = (number - Numeric::Of(1)).Abs();
  if (distance.Compare(Numeric::Of(1, 1)) <= 0) return distance.IsZero() ? 0 : distance.Exponent();
  const Numeric two_groups = number.Rounded(4 - 4 * FirstGroup(number), Rounding::kTowardZero);
  return static_cast<int>(std::log10(std::abs(Floating::Of(two_groups).RoughLogarithm())));
}

/// Takes the power of ten of the result's first digit, and the most places that an argument has.
int PlacesFor(int size, int given_places) {
  return std::min(std::max(kSignificantDigits - size, given_places), kMostPlacesChosen);
}

int SizeOfExponential(const Numeric& exponent) {
  constexpr int kPlacesThatCount = 30;
  if (exponent.Abs().Compare(Numeric::Of(kExponentLimit)) >= 0) return exponent.Sign() * kExponentLimit;
  return static_cast<int>(exponent.Rounded(kPlacesThatCount).AsDouble() * kDigitsPerExponent);
}

/// Newton's method, from above.
Natural WholeRoot(const Natural& square) {
  constexpr size_t kDigitsForGuess = 28;
  if (square.IsZero()) return square;
  const size_t half_cut = (square.DigitCount() - std::min(square.DigitCount(), kDigitsForGuess)) / 2;
  const double guess = std::sqrt(static_cast<double>(square.WithoutLastDigits(2 * half_cut).Small()));
  for (Natural root = Natural(static_cast<uint64_t>(guess) + 2).TimesPowerOfTen(half_cut);;) {
    Natural next = (root + square.DivideBy(root).first).DivideBy(Natural(2)).first;
    if (next.Compare(root) >= 0) return root;
    root = std::move(next);
  }
}

/// PostgreSQL multiplies groups of four digits, and leaves out the products that lie two groups beyond the result's.
/// That shows where the square is nearly a half, as that of a root often is.
Numeric Square(const Numeric& base, int places) {
  constexpr int kGroup = 4;
  const int kept_places = ((places + kGroup - 1) / kGroup + 2) * kGroup;
  const auto cut = [&](int at) { return base.Rounded(std::min(at, base.Places()), Rounding::kTowardZero); };
  if (2 * base.Places() <= kept_places) return (base * base).Rounded(places);
  Numeric square = cut(0) * base;
  for (int at = kGroup; at < base.Places() + kGroup; at += kGroup) {
    square = square + (cut(at) - cut(at - kGroup)) * cut(kept_places - at);
  }
  return square.Rounded(places);
}

Numeric WholePower(const Numeric& base, int64_t exponent) {
  constexpr int kMostPlacesOfSquare = 1000;
  const int places = PlacesFor(0, base.Places());
  if (base.IsZero()) return Numeric::Of(exponent == 0 ? 1 : 0).Rounded(places);
  const double size = Floating::Of(base).RoughLogarithm() * static_cast<double>(exponent) / M_LN10;
  if (size > Numeric::kMostWholeDigits + 1) ThrowOverflow();
  if (size < -places - 2) return Numeric::Of(0, places);
  if (exponent == 2 && base.Places() <= kMostPlacesOfSquare) return Square(base, places);
  const Floating power = Raised(Floating::Of(base), std::abs(exponent), static_cast<int>(size) + places + kGuardDigits);
  return exponent < 0 ? Quotient({}, power, places) : Quotient(power, {}, places);
}

Numeric PowerByLogarithm(const Numeric& base, const Numeric& exponent) {
  constexpr int kDigitsOfEstimate = 8;
  constexpr int kLimitOfEstimate = kExponentLimit + 20;
  if (base.IsZero()) return Numeric::Of(0, kSignificantDigits);
  const int rough_places = std::max(kDigitsOfEstimate - SizeOfLogarithm(base), 0);
  const Numeric estimate = (LogarithmTo(rough_places, base) * exponent).Rounded(rough_places);
  const int size = SizeOfExponential(estimate);
  const int places = PlacesFor(size, std::max(base.Places(), exponent.Places()));
  if (estimate.Abs().Compare(Numeric::Of(kLimitOfEstimate)) > 0) return ExponentialTo(places, estimate);
  const int working = std::max(size + places, 0) + std::max(exponent.Exponent(), 0) + kGuardDigits;
  return ExponentialTo(places, LogarithmTo(working, base) * exponent);
}

// The errors of a power, its sign, and its value if an argument is not finite, are those of any doubles of the same
// kind.

double KindOfBase(const Numeric& base) {
  if (!base.IsFinite()) return base.AsDouble();
  const int order = base.Abs().Compare(Numeric::Of(1));
  return base.Sign() * (order < 0 ? 0.5 : order > 0 ? 2 : 1);
}

double KindOfExponent(const Numeric& exponent) {
  if (!exponent.IsFinite()) return exponent.AsDouble();
  const Numeric whole = exponent.Rounded(0, Rounding::kTowardZero);
  return exponent.Sign() * (whole.Compare(exponent) != 0 ? 0.5 : whole.Digits().IsOdd() ? 1 : 2);
}

}  // namespace

Numeric SquareRoot(const Numeric& number) {
  RequireRoot(number.Sign());
  if (!number.IsFinite()) return number;
  return SquareRootTo(PlacesFor(2 * FirstGroup(number) + 1, number.Places()), number);
}

Numeric SquareRootTo(int places, const Numeric& number) {
  const Natural root = WholeRoot(Shifted(number.Digits(), 2 * (places + 1) - number.Places()));
  return Numeric(false, root, places + 1).Rounded(places);
}

Numeric Exponential(const Numeric& exponent) {
  if (!exponent.IsFinite()) return exponent.Sign() < 0 ? Numeric() : exponent;
  return ExponentialTo(PlacesFor(SizeOfExponential(exponent), exponent.Places()), exponent);
}

Numeric NaturalLogarithm(const Numeric& number) {
  if (number.IsNan()) return number;
  RequireLogarithm(number.Sign());
  return number.IsFinite() ? LogarithmTo(PlacesFor(SizeOfLogarithm(number), number.Places()), number) : number;
}

Numeric Logarithm(const Numeric& base, const Numeric& number) {
  if (base.IsNan() || number.IsNan()) return Numeric::Special(Numeric::Kind::kNan);
  RequireLogarithm(std::min(base.Sign(), number.Sign()));
  if (!base.IsFinite()) return number / base;
  if (!number.IsFinite()) return number;
  const int size_below = SizeOfLogarithm(base);
  const int size = SizeOfLogarithm(number) - size_below;
  const int places = PlacesFor(size, std::max(base.Places(), number.Places()));
  const int working = places + std::max(size, 0) - size_below + kGuardDigits;
  return LogarithmTo(working, number).DividedBy(LogarithmTo(working, base), places);
}

Numeric Power(const Numeric& base, const Numeric& exponent) {
  const double kind = FloatPower(KindOfBase(base), KindOfExponent(exponent));
  if (!base.IsFinite() || !exponent.IsFinite()) return Numeric::OfFloat(kind);
  const std::optional<Int128> whole = exponent.AsScaled(0);
  const bool is_int4 = whole && *whole == static_cast<int32_t>(*whole) && Numeric::Of(*whole).Compare(exponent) == 0;
  const Numeric size =
      is_int4 ? WholePower(base.Abs(), static_cast<int64_t>(*whole)) : PowerByLogarithm(base.Abs(), exponent);
  return kind < 0 ? -size : size;
}

}  // namespace duckseal::postgres

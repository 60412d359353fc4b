#pragma once

#include <cstdint>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

using Int128 = __int128_t;
using UInt128 = __uint128_t;

/// A whole number of any size, from 0 up.
class Natural {
 public:
  Natural() = default;
  explicit Natural(UInt128 value);
  /// Takes decimal digits only.
  static Natural OfDigits(Bytes digits);

  bool IsZero() const { return limbs_.empty(); }
  bool IsOdd() const { return !IsZero() && limbs_[0] % 2 == 1; }
  /// 0 for zero.
  size_t DigitCount() const;
  /// Place 0 is the last digit.
  int DigitAt(size_t place) const;
  /// Empty for zero.
  std::string Digits() const;
  /// It must have at most 38 digits.
  UInt128 Small() const;

  /// Below, at or above 0, as for `strcmp`.
  int Compare(const Natural& other) const;
  Natural operator+(const Natural& other) const;
  /// `other` must not be larger.
  Natural operator-(const Natural& other) const;
  Natural operator*(const Natural& other) const;
  /// The quotient and the remainder. `divisor` must not be zero.
  std::pair<Natural, Natural> DivideBy(const Natural& divisor) const;

  Natural TimesPowerOfTen(size_t exponent) const;
  /// Cuts off that many digits.
  Natural WithoutLastDigits(size_t count) const;

 private:
  /// Sets it to `this * factor + addend`, both of which are at most a limb's base.
  void MultiplyAndAdd(uint32_t factor, uint32_t addend);
  /// Returns the remainder.
  uint32_t DivideByLimb(uint32_t divisor);
  void DropLeadingZeros();

  /// Groups of nine digits, the last digits first. A string, unlike a vector, holds three without allocating.
  std::u32string limbs_;
};

}  // namespace duckseal::postgres

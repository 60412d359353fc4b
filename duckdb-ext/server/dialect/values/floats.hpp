#pragma once

// PostgreSQL's floats fail where IEEE's become infinite, zero or NaN.

#include <cmath>

#include "core/base/sql_error.hpp"

namespace duckseal::postgres {

template <class Float>
Float Checked(Float result, bool may_be_infinite, bool may_be_zero) {
  if (std::isinf(result) && !may_be_infinite) throw SqlError("22003", "value out of range: overflow");
  if (result == 0 && !may_be_zero) throw SqlError("22003", "value out of range: underflow");
  return result;
}

// These take a number, or just its sign.

inline void RequireRoot(double number) {
  if (number < 0) throw SqlError("2201F", "cannot take square root of a negative number");
}

inline void RequireLogarithm(double number) {
  if (number == 0) throw SqlError("2201E", "cannot take logarithm of zero");
  if (number < 0) throw SqlError("2201E", "cannot take logarithm of a negative number");
}

inline double FloatPower(double base, double exponent) {
  if (base == 0 && exponent < 0) throw SqlError("2201F", "zero raised to a negative power is undefined");
  if (base < 0 && std::floor(exponent) < exponent) {
    throw SqlError("2201F", "a negative number raised to a non-integer power yields a complex result");
  }
  const bool has_infinity = std::isinf(base) || std::isinf(exponent);
  return Checked(std::pow(base, exponent), has_infinity, has_infinity || base == 0);
}

}  // namespace duckseal::postgres

#pragma once

// Roots, logarithms and powers of numerics. Each has as many places as PostgreSQL 15 chooses for it.

#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {

Numeric SquareRoot(const Numeric& number);
/// To these places instead. The number is finite, and not negative.
Numeric SquareRootTo(int places, const Numeric& number);
Numeric Exponential(const Numeric& exponent);
Numeric NaturalLogarithm(const Numeric& number);
Numeric Logarithm(const Numeric& base, const Numeric& number);
Numeric Power(const Numeric& base, const Numeric& exponent);

}  // namespace duckseal::postgres

#pragma once

// A DECIMAL's digits as the bytes of a numeric, without the cost of a Numeric between them.

#include <array>

#include "server/dialect/values/natural.hpp"

namespace duckseal::postgres {

/// What `Numeric::Of(digits, places).Encoded()` gives.
class EncodedDecimal {
 public:
  EncodedDecimal(Int128 digits, int places);
  Bytes View() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 32> bytes_{};
  size_t size_;
};

}  // namespace duckseal::postgres

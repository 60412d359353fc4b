#pragma once

#include "engine/api.hpp"
#include "server/dialect/typing/sql_type.hpp"
#include "server/dialect/values/natural.hpp"

namespace duckseal::postgres {

/// Reads a vector of signed whole numbers or of DECIMALs, each as its digits without the point.
class ScaledIntegers {
 public:
  static bool CanRead(const SqlType& type) { return type.HasFixedPlaces() && type.holder[0] != 'U'; }

  ScaledIntegers(const cxx::Vector& vector, const SqlType& type) : view_(FlatView(vector)), size_(SizeOf(type)) {}

  bool Has(size_t row) const { return view_.IsValid(row); }

  Int128 At(size_t row) const {
    const size_t at = view_.SelAt(row);
    if (size_ == sizeof(int64_t)) return view_.Data<int64_t>()[at];
    if (size_ == sizeof(int32_t)) return view_.Data<int32_t>()[at];
    if (size_ == sizeof(int16_t)) return view_.Data<int16_t>()[at];
    if (size_ == sizeof(int8_t)) return view_.Data<int8_t>()[at];
    const cxx::int128_t wide = view_.Data<cxx::int128_t>()[at];
    return static_cast<Int128>(static_cast<UInt128>(wide.upper) << 64U | wide.lower);
  }

  /// A DECIMAL of n digits is held by the narrowest integer that has room for all of those.
  static size_t SizeOf(const SqlType& type) {
    if (type.holder == "TINYINT") return sizeof(int8_t);
    const int digits = type.whole_digits + type.places - (type.IsDecimal() ? 0 : 1);
    return digits <= 4    ? sizeof(int16_t)
           : digits <= 9  ? sizeof(int32_t)
           : digits <= 18 ? sizeof(int64_t)
                          : sizeof(Int128);
  }

 private:
  cxx::VectorView view_;
  size_t size_;
};

}  // namespace duckseal::postgres

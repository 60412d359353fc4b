// A numeric as bytes that sort as the numbers do:
//
//   1 byte    its class, from minus infinity to NaN
//   3 bytes   the exponent of its first digit, plus a bias     }  only if it is finite and not zero, and with every
//   n bytes   two digits each, plus 1, without zeros at the end  }  bit flipped if it is negative
//   1 byte    0                                                  }
//   2 bytes   its number of places

#include "core/base/sql_error.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {
namespace {

enum Class : char { kMinusInfinity = 1, kNegative, kZero, kPositive, kInfinity, kNan };

constexpr int kBias = 1 << 20;
constexpr size_t kExponentSize = 3;
constexpr size_t kPlacesSize = 2;

[[noreturn]] void ThrowMalformed() { throw SqlError("22P03", "these bytes are not a numeric"); }

Class ClassOf(const Numeric& number) {
  if (number.IsFinite()) return number.IsZero() ? kZero : number.Sign() < 0 ? kNegative : kPositive;
  return number.IsNan() ? kNan : number.Sign() < 0 ? kMinusInfinity : kInfinity;
}

}  // namespace

std::string Numeric::Encoded() const {
  std::string bytes(1, ClassOf(*this));
  if (IsFinite() && !IsZero()) {
    const auto append = [&](unsigned byte) { bytes += static_cast<char>(is_negative_ ? ~byte : byte); };
    const unsigned exponent = Exponent() + kBias;
    for (size_t i = kExponentSize; i-- > 0;) append(exponent >> (8 * i));
    const std::string digits = digits_.Digits();
    const size_t size = digits.find_last_not_of('0') + 1;
    for (size_t i = 0; i < size; i += 2) append((digits[i] - '0') * 10 + (i + 1 < size ? digits[i + 1] - '0' : 0) + 1);
    append(0);
  }
  AppendBigEndian<uint16_t>(bytes, places_);
  return bytes;
}

Bytes Numeric::SortKeyOf(Bytes encoded) {
  if (encoded.size() <= kPlacesSize) ThrowMalformed();
  return encoded.substr(0, encoded.size() - kPlacesSize);
}

Numeric Numeric::Decoded(Bytes bytes) {
  const Bytes key = SortKeyOf(bytes);
  const int places = LoadBigEndian<uint16_t>(bytes.substr(key.size()));
  if (key[0] == kZero) return {false, Natural(), places};
  if (key[0] == kMinusInfinity) return Special(Kind::kMinusInfinity);
  if (key[0] == kInfinity) return Special(Kind::kInfinity);
  if (key[0] == kNan) return Special(Kind::kNan);
  if ((key[0] != kNegative && key[0] != kPositive) || key.size() < 1 + kExponentSize + 2) ThrowMalformed();

  const bool is_negative = key[0] == kNegative;
  const auto byte_at = [&](size_t at) -> int { return static_cast<uint8_t>(is_negative ? ~key[at] : key[at]); };
  int exponent = 0;
  for (size_t at = 1; at <= kExponentSize; at++) exponent = exponent * 256 + byte_at(at);
  exponent -= kBias;
  if (exponent >= kMostWholeDigits || exponent + places < 0) ThrowMalformed();
  std::string digits;
  for (size_t at = 1 + kExponentSize; at + 1 < key.size(); at++) {
    const int pair = byte_at(at) - 1;
    if (pair < 0 || pair > 99) ThrowMalformed();
    digits += static_cast<char>('0' + pair / 10);
    digits += static_cast<char>('0' + pair % 10);
  }
  digits.resize(exponent + 1 + places, '0');
  return {is_negative, Natural::OfDigits(digits), places};
}

}  // namespace duckseal::postgres

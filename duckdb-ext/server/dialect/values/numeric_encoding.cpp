// A numeric as bytes that sort as the numbers do:
//
//   1 byte    its class, from minus infinity to NaN
//   3 bytes   the exponent of its first digit, plus a bias     }  only if it is finite and not zero, and with every
//   n bytes   two digits each, plus 1, without zeros at the end  }  bit flipped if it is negative
//   1 byte    0                                                  }
//   2 bytes   its number of places

#include "server/dialect/values/numeric_encoding.hpp"

#include <algorithm>
#include <charconv>

#include "core/base/sql_error.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {
namespace {

enum Class : char { kMinusInfinity = 1, kNegative, kZero, kPositive, kInfinity, kNan };

constexpr int kBias = 1 << 20;
constexpr size_t kExponentSize = 3;
constexpr size_t kPlacesSize = 2;
constexpr size_t kSizeWithoutDigits = 1 + kExponentSize + 1 + kPlacesSize;
/// So many digits fit into 64 bits, and twice as many into 128.
constexpr int kNarrowDigits = 19;

[[noreturn]] void ThrowMalformed() { throw SqlError("22P03", "these bytes are not a numeric"); }

/// `digits` are all of the number's, and none for zero. `out` has room for half of them and `kSizeWithoutDigits`.
size_t WriteEncoded(Class its_class, Bytes digits, int places, char* out) {
  size_t size = 0;
  out[size++] = its_class;
  if (!digits.empty()) {
    const unsigned flipped = its_class == kNegative ? 0xff : 0;
    const auto append = [&](unsigned byte) { out[size++] = static_cast<char>(byte ^ flipped); };
    const unsigned exponent = static_cast<int>(digits.size()) - 1 - places + kBias;
    for (size_t i = kExponentSize; i-- > 0;) append(exponent >> (8 * i));
    const size_t end = digits.find_last_not_of('0') + 1;
    for (size_t i = 0; i < end; i += 2) append((digits[i] - '0') * 10 + (i + 1 < end ? digits[i + 1] - '0' : 0) + 1);
    append(0);
  }
  out[size++] = static_cast<char>(places >> 8);
  out[size++] = static_cast<char>(places);
  return size;
}

Class ClassOfFinite(int sign) { return sign == 0 ? kZero : sign < 0 ? kNegative : kPositive; }

}  // namespace

EncodedDecimal::EncodedDecimal(Int128 digits, int places) {
  constexpr uint64_t kNarrowLimit = 10'000'000'000'000'000'000U;
  const UInt128 size = digits < 0 ? -static_cast<UInt128>(digits) : digits;
  std::array<char, 2 * kNarrowDigits + 2> text{};
  char* end = text.data();
  // Dividing 128 bits is slow, so it is done once at most.
  if (size > UINT64_MAX) {
    const auto upper = static_cast<uint64_t>(size / kNarrowLimit);
    auto lower = static_cast<uint64_t>(size - UInt128{upper} * kNarrowLimit);
    end = std::to_chars(text.begin(), text.end(), upper).ptr + kNarrowDigits;
    for (char* digit = end; digit > end - kNarrowDigits; lower /= 10) *--digit = static_cast<char>('0' + lower % 10);
  } else if (size > 0) {
    end = std::to_chars(text.begin(), text.end(), static_cast<uint64_t>(size)).ptr;
  }
  const Class its_class = ClassOfFinite(digits < 0 ? -1 : digits > 0 ? 1 : 0);
  size_ = WriteEncoded(its_class, Bytes(text.data(), end - text.data()), places, bytes_.data());
}

std::string Numeric::Encoded() const {
  if (IsFinite() && digits_.DigitCount() <= size_t{2} * kNarrowDigits) {
    return std::string(EncodedDecimal(Sign() * static_cast<Int128>(digits_.Small()), places_).View());
  }
  const Class its_class = IsFinite()     ? ClassOfFinite(Sign())
                          : IsNan()      ? kNan
                          : is_negative_ ? kMinusInfinity
                                         : kInfinity;
  const std::string digits = digits_.Digits();
  std::string bytes((digits.size() + 1) / 2 + kSizeWithoutDigits, 0);
  bytes.resize(WriteEncoded(its_class, digits, places_, bytes.data()));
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
  const size_t count = exponent + 1 + places;
  const auto pair_at = [&](size_t digit) {
    const size_t at = 1 + kExponentSize + digit / 2;
    const int pair = at + 1 < key.size() ? byte_at(at) - 1 : 0;
    if (pair < 0 || pair > 99) ThrowMalformed();
    return pair;
  };
  if (count <= size_t{2} * kNarrowDigits) {
    UInt128 small = 0;
    for (size_t digit = 0; digit + 1 < count; digit += 2) small = small * 100 + pair_at(digit);
    return {is_negative, Natural(count % 2 == 0 ? small : small * 10 + pair_at(count - 1) / 10), places};
  }
  std::string digits(count, '0');
  for (size_t digit = 0; digit < count; digit++) {
    digits[digit] = static_cast<char>('0' + (digit % 2 == 0 ? pair_at(digit) / 10 : pair_at(digit) % 10));
  }
  return {is_negative, Natural::OfDigits(digits), places};
}

}  // namespace duckseal::postgres

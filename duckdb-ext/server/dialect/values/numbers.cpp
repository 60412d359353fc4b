#include "server/dialect/values/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr int kMostPlaces = 400;
constexpr size_t kWidestDecimal = 38;

// The binary form has groups of four digits, and these signs.
constexpr int kGroupSize = 4;
constexpr uint16_t kPositive = 0;
constexpr uint16_t kNegative = 0x4000;
constexpr uint16_t kNan = 0xc000;
constexpr uint16_t kInfinity = 0xd000;
constexpr uint16_t kMinusInfinity = 0xf000;

bool TakeSign(Bytes& text) {
  const bool is_negative = StartsWith(text, "-");
  if (is_negative || StartsWith(text, "+")) text.remove_prefix(1);
  return is_negative;
}

void DropLeadingZeros(std::string& digits) { digits.erase(0, digits.find_first_not_of('0')); }

void AppendNumericHeader(std::string& out, int groups, int weight, uint16_t sign, size_t scale) {
  AppendBigEndian<uint16_t>(out, groups);
  AppendBigEndian(out, static_cast<int16_t>(weight));
  AppendBigEndian(out, sign);
  AppendBigEndian<uint16_t>(out, scale);
}

/// Takes digits with an optional sign and point.
void AppendPlainNumeric(std::string& out, Bytes text) {
  const bool is_negative = TakeSign(text);
  const size_t point = std::min(text.find('.'), text.size());
  const Bytes whole = text.substr(0, point);
  const Bytes fraction = text.substr(std::min(point + 1, text.size()));
  // Group 0 ends at the point, and group -1 begins there.
  const auto group = [&](int number) {
    uint16_t value = 0;
    for (int place = kGroupSize * number + kGroupSize - 1; place >= kGroupSize * number; place--) {
      const size_t distance = place >= 0 ? place : -place - 1;
      const Bytes side = place >= 0 ? whole : fraction;
      const char digit = distance >= side.size() ? '0' : side[place >= 0 ? side.size() - 1 - distance : distance];
      value = value * 10 + (digit - '0');
    }
    return value;
  };
  int first = static_cast<int>(whole.size() + kGroupSize - 1) / kGroupSize - 1;
  int last = -static_cast<int>(fraction.size() + kGroupSize - 1) / kGroupSize;
  while (first >= last && group(first) == 0) first--;
  while (first >= last && group(last) == 0) last++;
  if (first < last) return AppendNumericHeader(out, 0, 0, kPositive, fraction.size());
  AppendNumericHeader(out, first - last + 1, first, is_negative ? kNegative : kPositive, fraction.size());
  for (int number = first; number >= last; number--) AppendBigEndian(out, group(number));
}

/// Whether the number, as `to_chars` writes it with an exponent, lies exactly between two floats.
template <class Float>
bool IsHalfway(Bytes text) {
  constexpr int kLargestPowerOfFive = 23;
  const size_t mark = text.find('e');
  __uint128_t odd_part = 0;
  int zeros = std::stoi(std::string(text.substr(mark + 1))) + 1;
  for (const char c : text.substr(0, mark)) {
    if (!IsDigit(c)) continue;
    odd_part = odd_part * 10 + (c - '0');
    zeros--;
  }
  if (zeros < 0 || zeros > kLargestPowerOfFive) return false;
  for (; zeros > 0; zeros--) odd_part *= 5;
  while (odd_part % 2 == 0) odd_part /= 2;
  return odd_part >> std::numeric_limits<Float>::digits == 1;
}

template <class Float>
void AppendShortest(std::string& out, Float value, Float first_with_exponent) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  const Float size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= static_cast<Float>(1e-4) && size < first_with_exponent);
  std::array<char, 48> text{};
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  Bytes shown(text.data(), std::to_chars(text.begin(), text.end(), value, format).ptr - text.data());
  // PostgreSQL does not count on the reader to break a tie, so it writes 1e23 as 9.999999999999999e+22.
  while (!is_fixed && size > 1 && IsHalfway<Float>(shown)) {
    const auto digits = static_cast<int>(std::count_if(shown.begin(), shown.begin() + shown.find('e'), IsDigit));
    shown = Bytes(text.data(), std::to_chars(text.begin(), text.end(), value, format, digits).ptr - text.data());
  }
  out += shown;
}

}  // namespace

std::string Padded(int64_t value, size_t width) {
  std::string digits = std::to_string(value);
  const size_t sign = value < 0 ? 1 : 0;
  return digits.insert(sign, width - std::min(width, digits.size() - sign), '0');
}

std::optional<Decimal> Decimal::Parse(Bytes text) {
  text = Trim(text);
  Decimal number;
  number.is_negative = TakeSign(text);
  int exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != Bytes::npos) {
    Bytes digits = text.substr(mark + 1);
    const bool is_negative = TakeSign(digits);
    if (!IsDigits(digits) || digits.size() > 3) return std::nullopt;
    exponent = std::stoi(std::string(digits)) * (is_negative ? -1 : 1);
    text = text.substr(0, mark);
  }
  if (text.size() > 2 * size_t{kMostPlaces} || std::abs(exponent) > kMostPlaces) return std::nullopt;
  const size_t point = std::min(text.find('.'), text.size());
  std::string digits = std::string(text).erase(point, 1);
  if (!IsDigits(digits)) return std::nullopt;

  const int new_point = static_cast<int>(point) + exponent;
  digits.insert(0, std::max(-new_point, 0), '0');
  const size_t whole_size = std::max(new_point, 0);
  digits.resize(std::max(digits.size(), whole_size), '0');
  number.whole = digits.substr(0, whole_size);
  number.fraction = digits.substr(whole_size);
  DropLeadingZeros(number.whole);
  return number;
}

Decimal Decimal::Rounded(size_t places) const {
  std::string digits = "0" + whole + fraction;
  digits.resize(1 + whole.size() + places, '0');
  if (fraction.size() > places && fraction[places] >= '5') {
    const size_t raised = digits.find_last_not_of('9');
    digits[raised]++;
    std::fill(digits.begin() + static_cast<ptrdiff_t>(raised) + 1, digits.end(), '0');
  }
  const bool is_zero = digits.find_first_not_of('0') == std::string::npos;
  Decimal rounded{is_negative && !is_zero, digits.substr(0, digits.size() - places),
                  digits.substr(digits.size() - places)};
  DropLeadingZeros(rounded.whole);
  return rounded;
}

std::string Decimal::Text() const {
  return (is_negative ? "-" : "") + (whole.empty() ? "0" : whole) + (fraction.empty() ? "" : "." + fraction);
}

std::string ExactTypeFor(const std::vector<std::string>& numbers) {
  constexpr const char* kAnyNumeric = "pg_numeric";
  size_t whole = 0;
  std::optional<size_t> scale;
  for (const std::string& text : numbers) {
    const std::optional<Decimal> number = Decimal::Parse(text);
    if (!number || scale.value_or(number->fraction.size()) != number->fraction.size()) return kAnyNumeric;
    whole = std::max(whole, number->whole.size());
    scale = number->fraction.size();
  }
  // One digit before the point, or DuckDB prints ".5".
  const size_t width = std::max<size_t>(whole, 1) + scale.value_or(0);
  if (width > kWidestDecimal) return kAnyNumeric;
  return "DECIMAL(" + std::to_string(width) + "," + std::to_string(scale.value_or(0)) + ")";
}

void AppendBinaryNumeric(std::string& out, Bytes text) {
  const auto is_plain = [](char c) { return IsDigit(c) || c == '.' || c == '-'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) return AppendPlainNumeric(out, text);
  if (const auto number = Decimal::Parse(text)) return AppendPlainNumeric(out, number->Text());
  AppendNumericHeader(out, 0, 0, Lower(text) == "nan" ? kNan : StartsWith(text, "-") ? kMinusInfinity : kInfinity, 0);
}

std::string ReadBinaryNumeric(BinaryReader& reader) {
  const int count = reader.Take<uint16_t>();
  const int weight = reader.Take<int16_t>();
  const auto sign = reader.Take<uint16_t>();
  const size_t scale = reader.Take<uint16_t>();
  if (sign != kPositive && sign != kNegative) return sign == kNan ? "nan" : sign == kInfinity ? "inf" : "-inf";
  if (std::max(count, std::abs(weight)) > kMostPlaces / kGroupSize || scale > kMostPlaces) {
    throw SqlError("22003", "a number may have at most 400 digits");
  }
  std::vector<uint16_t> groups(count);
  for (uint16_t& group : groups) group = reader.Take<uint16_t>();
  const auto at = [&](int index) { return Padded(index >= 0 && index < count ? groups[index] : 0, kGroupSize); };
  Decimal number{sign == kNegative, "", ""};
  for (int index = 0; index <= weight; index++) number.whole += at(index);
  for (int index = weight + 1; number.fraction.size() < scale; index++) number.fraction += at(index);
  number.fraction.resize(scale);
  DropLeadingZeros(number.whole);
  return number.Text();
}

void AppendFloat(std::string& out, double value) { AppendShortest(out, value, 1e15); }
void AppendFloat(std::string& out, float value) { AppendShortest(out, value, 1e6F); }

}  // namespace duckseal::postgres

#include "server/dialect/values/natural.hpp"

#include <algorithm>
#include <array>

#include "server/dialect/values/cancellation.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kLimbDigits = 9;
constexpr uint32_t kBase = 1'000'000'000;
constexpr std::array<uint32_t, kLimbDigits> kPowers = {1,       10,        100,        1'000,      10'000,
                                                       100'000, 1'000'000, 10'000'000, 100'000'000};
/// So many limbs fit into 128 bits.
constexpr size_t kSmallLimbs = 4;

/// Takes `factor * divisor` from the limbs of `rest` that begin at `offset`. Returns whether that went below zero.
bool SubtractMultiple(std::u32string& rest, size_t offset, const std::u32string& divisor, uint64_t factor) {
  uint64_t owed = 0;
  for (size_t i = 0; i <= divisor.size(); i++) {
    owed += i < divisor.size() ? factor * divisor[i] : 0;
    const auto part = static_cast<uint32_t>(owed % kBase);
    const bool borrows = rest[offset + i] < part;
    rest[offset + i] += (borrows ? kBase : 0) - part;
    owed = owed / kBase + (borrows ? 1 : 0);
  }
  return owed > 0;
}

/// Returns whether that has brought it back to zero or above.
bool AddBack(std::u32string& rest, size_t offset, const std::u32string& divisor) {
  uint32_t carry = 0;
  for (size_t i = 0; i <= divisor.size(); i++) {
    const uint32_t sum = rest[offset + i] + (i < divisor.size() ? divisor[i] : 0) + carry;
    rest[offset + i] = sum % kBase;
    carry = sum / kBase;
  }
  return carry > 0;
}

}  // namespace

Natural::Natural(UInt128 value) {
  for (; value > UINT64_MAX; value /= kBase) limbs_.push_back(static_cast<uint32_t>(value % kBase));
  for (auto rest = static_cast<uint64_t>(value); rest > 0; rest /= kBase) limbs_.push_back(rest % kBase);
}

Natural Natural::OfDigits(Bytes digits) {
  Natural number;
  while (!digits.empty()) {
    const size_t size = std::min(digits.size(), kLimbDigits);
    uint32_t limb = 0;
    for (const char digit : digits.substr(digits.size() - size)) limb = limb * 10 + (digit - '0');
    number.limbs_.push_back(limb);
    digits.remove_suffix(size);
  }
  number.DropLeadingZeros();
  return number;
}

size_t Natural::DigitCount() const {
  if (IsZero()) return 0;
  const uint32_t first = limbs_.back();
  const size_t in_first = std::count_if(kPowers.begin(), kPowers.end(), [&](uint32_t power) { return power <= first; });
  return (limbs_.size() - 1) * kLimbDigits + in_first;
}

int Natural::DigitAt(size_t place) const {
  const size_t limb = place / kLimbDigits;
  return limb < limbs_.size() ? static_cast<int>(limbs_[limb] / kPowers[place % kLimbDigits] % 10) : 0;
}

std::string Natural::Digits() const {
  std::string digits(DigitCount(), '0');
  for (size_t limb = 0; limb < limbs_.size(); limb++) {
    size_t end = digits.size() - limb * kLimbDigits;
    for (uint32_t rest = limbs_[limb]; rest > 0; rest /= 10) digits[--end] = static_cast<char>('0' + rest % 10);
  }
  return digits;
}

UInt128 Natural::Small() const {
  UInt128 value = 0;
  for (auto limb = limbs_.rbegin(); limb != limbs_.rend(); ++limb) value = value * kBase + *limb;
  return value;
}

int Natural::Compare(const Natural& other) const {
  if (limbs_.size() != other.limbs_.size()) return limbs_.size() < other.limbs_.size() ? -1 : 1;
  const auto [mine, theirs] = std::mismatch(limbs_.rbegin(), limbs_.rend(), other.limbs_.rbegin());
  return mine == limbs_.rend() ? 0 : *mine < *theirs ? -1 : 1;
}

Natural Natural::operator+(const Natural& other) const {
  Natural sum = limbs_.size() >= other.limbs_.size() ? *this : other;
  const std::u32string& shorter = limbs_.size() >= other.limbs_.size() ? other.limbs_ : limbs_;
  uint32_t carry = 0;
  for (size_t i = 0; i < sum.limbs_.size(); i++) {
    const uint32_t limb = sum.limbs_[i] + (i < shorter.size() ? shorter[i] : 0) + carry;
    carry = limb >= kBase ? 1 : 0;
    sum.limbs_[i] = limb - carry * kBase;
  }
  if (carry > 0) sum.limbs_.push_back(carry);
  return sum;
}

Natural Natural::operator-(const Natural& other) const {
  Natural difference = *this;
  uint32_t borrow = 0;
  for (size_t i = 0; i < limbs_.size(); i++) {
    const uint32_t taken = (i < other.limbs_.size() ? other.limbs_[i] : 0) + borrow;
    borrow = limbs_[i] < taken ? 1 : 0;
    difference.limbs_[i] = limbs_[i] + borrow * kBase - taken;
  }
  difference.DropLeadingZeros();
  return difference;
}

Natural Natural::operator*(const Natural& other) const {
  if (limbs_.size() + other.limbs_.size() <= kSmallLimbs) return Natural(Small() * other.Small());
  Natural product;
  product.limbs_.resize(limbs_.size() + other.limbs_.size());
  for (size_t i = 0; i < limbs_.size(); i++) {
    NoteWork(other.limbs_.size());
    uint64_t carry = 0;
    for (size_t j = 0; j < other.limbs_.size(); j++) {
      carry += product.limbs_[i + j] + uint64_t{limbs_[i]} * other.limbs_[j];
      product.limbs_[i + j] = carry % kBase;
      carry /= kBase;
    }
    product.limbs_[i + other.limbs_.size()] = carry;
  }
  product.DropLeadingZeros();
  return product;
}

/// Long division. With the divisor scaled up, a limb of the quotient that is guessed from the leading limbs is at most
/// two too large.
std::pair<Natural, Natural> Natural::DivideBy(const Natural& divisor) const {
  if (Compare(divisor) < 0) return {Natural(), *this};
  if (divisor.limbs_.size() == 1) {
    Natural quotient = *this;
    const uint32_t remainder = quotient.DivideByLimb(divisor.limbs_[0]);
    return {std::move(quotient), Natural(remainder)};
  }
  if (limbs_.size() <= kSmallLimbs) return {Natural(Small() / divisor.Small()), Natural(Small() % divisor.Small())};

  const uint32_t factor = kBase / (divisor.limbs_.back() + 1);
  Natural scaled = divisor;
  Natural rest = *this;
  scaled.MultiplyAndAdd(factor, 0);
  rest.MultiplyAndAdd(factor, 0);
  rest.limbs_.resize(limbs_.size() + 1);
  const size_t size = scaled.limbs_.size();
  Natural quotient;
  quotient.limbs_.resize(rest.limbs_.size() - size);
  for (size_t at = quotient.limbs_.size(); at-- > 0;) {
    NoteWork(size);
    const uint64_t leading = uint64_t{rest.limbs_[at + size]} * kBase + rest.limbs_[at + size - 1];
    uint64_t guess = std::min<uint64_t>(leading / scaled.limbs_.back(), kBase - 1);
    for (bool is_negative = SubtractMultiple(rest.limbs_, at, scaled.limbs_, guess); is_negative; guess--) {
      is_negative = !AddBack(rest.limbs_, at, scaled.limbs_);
    }
    quotient.limbs_[at] = guess;
  }
  quotient.DropLeadingZeros();
  rest.DivideByLimb(factor);
  return {std::move(quotient), std::move(rest)};
}

Natural Natural::TimesPowerOfTen(size_t exponent) const {
  Natural product = *this;
  if (IsZero() || exponent == 0) return product;
  product.MultiplyAndAdd(kPowers[exponent % kLimbDigits], 0);
  product.limbs_.insert(0, exponent / kLimbDigits, 0);
  return product;
}

Natural Natural::WithoutLastDigits(size_t count) const {
  Natural rest;
  rest.limbs_ = limbs_.substr(std::min(count / kLimbDigits, limbs_.size()));
  rest.DivideByLimb(kPowers[count % kLimbDigits]);
  return rest;
}

void Natural::MultiplyAndAdd(uint32_t factor, uint32_t addend) {
  uint64_t carry = addend;
  for (char32_t& limb : limbs_) {
    carry += uint64_t{limb} * factor;
    limb = carry % kBase;
    carry /= kBase;
  }
  if (carry > 0) limbs_.push_back(carry);
}

uint32_t Natural::DivideByLimb(uint32_t divisor) {
  uint64_t remainder = 0;
  for (auto limb = limbs_.rbegin(); limb != limbs_.rend(); ++limb) {
    const uint64_t part = remainder * kBase + *limb;
    *limb = part / divisor;
    remainder = part % divisor;
  }
  DropLeadingZeros();
  return remainder;
}

void Natural::DropLeadingZeros() {
  while (!limbs_.empty() && limbs_.back() == 0) limbs_.pop_back();
}

}  // namespace duckseal::postgres

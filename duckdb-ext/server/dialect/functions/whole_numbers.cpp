// The bits of integers, common divisors and multiples, and factorials.

#include <numeric>

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {
namespace {

template <class Integer>
void AddBitOperators(Meanings& meanings) {
  const SqlType type = kernels::Carrier<Integer>::Type();
  const std::string both = "(" + type.Name() + ", " + type.Name() + ")";
  // DuckDB would give a bare constant the type of the other side.
  const std::string left = "CAST(given(1) AS " + type.holder + ")";
  const std::string right = "CAST(given(2) AS " + type.holder + ")";
  meanings.Sql("&" + both, left + " & " + right);
  meanings.Sql("|" + both, left + " | " + right);
  meanings.Sql("#" + both, "xor(" + left + ", " + right + ")");
  meanings.Sql("~(" + type.Name() + ")", "~ " + left);

  // PostgreSQL leaves the count to the processor, which takes its last five or six bits.
  constexpr uint32_t kCountBits = sizeof(Integer) == sizeof(int64_t) ? 63 : 31;
  meanings.Native("<<", [](Integer value, int32_t count) {
    return static_cast<Integer>(static_cast<uint64_t>(value) << (count & kCountBits));
  });
  meanings.Native(">>",
                  [](Integer value, int32_t count) { return static_cast<Integer>(value >> (count & kCountBits)); });
}

uint64_t SizeOf(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

template <class Integer>
Integer Narrowed(UInt128 value) {
  if (value <= static_cast<UInt128>(std::numeric_limits<Integer>::max())) return static_cast<Integer>(value);
  throw SqlError("22003", std::string(TypeOf(kernels::Carrier<Integer>::Type().oid).sql_name) + " out of range");
}

template <class Integer>
void AddCommonFactors(Meanings& meanings) {
  meanings.Native("gcd", [](Integer a, Integer b) { return Narrowed<Integer>(std::gcd(SizeOf(a), SizeOf(b))); });
  meanings.Native("lcm", [](Integer a, Integer b) {
    return Narrowed<Integer>(a == 0 ? 0 : UInt128{SizeOf(a)} / std::gcd(SizeOf(a), SizeOf(b)) * SizeOf(b));
  });
}

Numeric CommonDivisor(Numeric a, Numeric b) {
  if (!a.IsFinite() || !b.IsFinite()) return Numeric::Special(Numeric::Kind::kNan);
  const int places = std::max(a.Places(), b.Places());
  while (!b.IsZero()) {
    a = a % b;
    std::swap(a, b);
  }
  return a.Abs().Rounded(places);
}

Numeric CommonMultiple(const Numeric& a, const Numeric& b) {
  Numeric divisor = CommonDivisor(a, b);
  if (divisor.IsZero() || divisor.IsNan()) return divisor;
  return (a.DividedBy(divisor, 0) * b).Abs().Rounded(divisor.Places());
}

Numeric Factorial(int64_t count) {
  constexpr int64_t kLargestThatFits = 32'177;
  if (count < 0) throw SqlError("22003", "factorial of a negative number is undefined");
  if (count > kLargestThatFits) throw SqlError("22003", "value overflows numeric format");
  Natural product(1);
  for (int64_t factor = 2; factor <= count; factor++) product = Natural(factor) * product;
  return {false, std::move(product), 0};
}

}  // namespace

void AddWholeNumbers(Meanings& meanings) {
  AddBitOperators<int16_t>(meanings);
  AddBitOperators<int32_t>(meanings);
  AddBitOperators<int64_t>(meanings);
  AddCommonFactors<int32_t>(meanings);
  AddCommonFactors<int64_t>(meanings);
  meanings.Native("gcd", CommonDivisor);
  meanings.Native("lcm", CommonMultiple);
  meanings.Native("factorial", Factorial);
}

}  // namespace duckseal::postgres::functions

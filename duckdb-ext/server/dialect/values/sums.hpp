#pragma once

// What aggregates keep of their rows, as typing/accumulation.hpp wants it. A result is nothing for too few rows.

#include <cmath>
#include <memory>
#include <optional>

#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {

/// A whole number or a DECIMAL: `digits` / 10^`places`.
struct Scaled {
  Int128 digits;
  int places;
};

/// The sum of exact numbers, in 128 bits for as long as it fits.
class ExactSum {
 public:
  /// All have the same places.
  void Add(Scaled number) {
    count_++;
    places_ = number.places;
    AddDigits(number.digits);
  }
  void Add(const Numeric& number);
  /// For DISTINCT, with the numbers in order. DuckDB takes 1.0 and 1.00 for two values there.
  void Add(const Numeric& number, bool skips_repeats);
  void Merge(const ExactSum& other);

  int64_t Count() const { return count_; }
  std::optional<Numeric> Sum() const;
  std::optional<Numeric> Average() const;

 private:
  using PackedInt128 __attribute__((aligned(8))) = Int128;

  void AddDigits(Int128 digits) {
    Int128 sum = 0;
    const bool overflows = __builtin_add_overflow(digits_, digits, &sum);
    if (overflows) AddToRest(Numeric::Of(digits, places_));
    if (!overflows) digits_ = sum;
  }
  void AddToRest(const Numeric& number);

  PackedInt128 digits_ = 0;
  int64_t count_ = 0;
  int places_ = 0;
  std::unique_ptr<Numeric> rest_;
  std::unique_ptr<Numeric> last_;
};

class ExactSpread {
 public:
  void Add(Scaled number);
  void Add(const Numeric& number, bool skips_repeats = false);
  void Merge(const ExactSpread& other);

  std::optional<Numeric> Variance(bool is_sample) const;
  std::optional<Numeric> Deviation(bool is_sample) const;

 private:
  ExactSum values_;
  ExactSum squares_;
};

[[noreturn]] void ThrowFloatOverflow();

struct FloatSum {
  void Add(double value) {
    const double before = sum;
    count++;
    sum += value;
    if (std::isinf(sum) && !std::isinf(before) && !std::isinf(value)) ThrowFloatOverflow();
  }
  void Merge(const FloatSum& other);

  double count = 0;
  double sum = 0;
};

/// PostgreSQL adds reals as reals. That sum is wrong after many rows, and stops growing after some millions.
class RealSum {
 public:
  void Add(float value) {
    narrow_ += value;
    wide_.Add(value);
  }
  void Merge(const RealSum& other);
  /// PostgreSQL's for up to 10,000 rows, and the nearest real to the true sum for more.
  std::optional<float> Sum() const;

 private:
  float narrow_ = 0;
  FloatSum wide_;
};

/// Keeps the squares of the distances from the mean, by the method of Youngs and Cramer, which PostgreSQL uses too.
struct FloatSpread {
  void Add(double value);
  void Merge(const FloatSpread& other);
  std::optional<double> Variance(bool is_sample) const;

  FloatSum values;
  double squares = 0;
};

/// The same for pairs, with the products of their distances.
struct FloatPairs {
  void Add(double y_value, double x_value);
  void Merge(const FloatPairs& other);
  double Count() const { return x.values.count; }

  FloatSpread x;
  FloatSpread y;
  double products = 0;
};

struct IntervalSum {
  void Add(Interval span);
  void Merge(const IntervalSum& other);

  int64_t count = 0;
  Interval sum{};
};

}  // namespace duckseal::postgres

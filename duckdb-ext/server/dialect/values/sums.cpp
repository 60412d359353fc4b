#include "server/dialect/values/sums.hpp"

#include "core/base/sql_error.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/numeric_powers.hpp"

namespace duckseal::postgres {
namespace {

/// An aggregate cannot be cancelled within a chunk of rows, and a square takes quadratic time.
constexpr size_t kMostSquaredDigits = 1000;

/// A sum of squares or of products has no value once a term has none.
void Grow(double& total, double by, bool are_terms_finite) {
  total = are_terms_finite ? total + by : std::nan("");
  if (std::isinf(total)) ThrowFloatOverflow();
}

bool IsFinite(const FloatSpread& spread) { return std::isfinite(spread.values.sum); }

/// Adds the value, and gives its distance from the mean of all, times their count.
double AddedDistance(FloatSum& values, double value) {
  values.Add(value);
  return value * values.count - values.sum;
}

double DistanceOfMeans(const FloatSum& a, const FloatSum& b) { return a.sum / a.count - b.sum / b.count; }

/// What the distance between two parts adds to their squares or products.
double Between(const FloatSum& a, const FloatSum& b, double product_of_distances) {
  return a.count == 0 || b.count == 0 ? 0 : a.count * b.count * product_of_distances / (a.count + b.count);
}

}  // namespace

void ExactSum::Add(const Numeric& number) {
  count_++;
  AddToRest(number);
}

void ExactSum::Add(const Numeric& number, bool skips_repeats) {
  if (skips_repeats && last_ && last_->Compare(number) == 0) return;
  if (skips_repeats) last_ = std::make_unique<Numeric>(number);
  Add(number);
}

void ExactSum::AddToRest(const Numeric& number) {
  if (!rest_) rest_ = std::make_unique<Numeric>();
  *rest_ = *rest_ + number;
}

void ExactSum::Merge(const ExactSum& other) {
  count_ += other.count_;
  places_ = std::max(places_, other.places_);
  AddDigits(other.digits_);
  if (other.rest_) AddToRest(*other.rest_);
}

std::optional<Numeric> ExactSum::Sum() const {
  if (count_ == 0) return std::nullopt;
  const Numeric sum = Numeric::Of(digits_, places_);
  return rest_ ? sum + *rest_ : sum;
}

std::optional<Numeric> ExactSum::Average() const {
  const std::optional<Numeric> sum = Sum();
  return sum ? std::optional(*sum / Numeric::Of(count_)) : std::nullopt;
}

void ExactSpread::Add(Scaled number) {
  if (number.digits != static_cast<int64_t>(number.digits)) return Add(Numeric::Of(number.digits, number.places));
  values_.Add(number);
  squares_.Add(Scaled{number.digits * number.digits, 2 * number.places});
}

void ExactSpread::Add(const Numeric& number, bool skips_repeats) {
  if (number.Digits().DigitCount() > kMostSquaredDigits || number.Places() > static_cast<int>(kMostSquaredDigits)) {
    throw SqlError("54000", "a variance takes numbers of at most 1,000 digits. Round them, or cast them to float8");
  }
  values_.Add(number, skips_repeats);
  if (values_.Count() > squares_.Count()) squares_.Add(number * number);
}

void ExactSpread::Merge(const ExactSpread& other) {
  values_.Merge(other.values_);
  squares_.Merge(other.squares_);
}

std::optional<Numeric> ExactSpread::Variance(bool is_sample) const {
  const Int128 count = values_.Count();
  const Int128 freedom = is_sample ? count - 1 : count;
  if (freedom <= 0) return std::nullopt;
  const Numeric sum = values_.Sum().value_or(Numeric());
  if (!sum.IsFinite()) return Numeric::Special(Numeric::Kind::kNan);
  const Numeric spread = Numeric::Of(count) * squares_.Sum().value_or(Numeric()) - sum * sum;
  return spread.Sign() <= 0 ? Numeric() : spread / Numeric::Of(count * freedom);
}

std::optional<Numeric> ExactSpread::Deviation(bool is_sample) const {
  std::optional<Numeric> variance = Variance(is_sample);
  if (!variance || variance->Sign() == 0) return variance;
  return SquareRootTo(variance->Places(), *variance);
}

void ThrowFloatOverflow() { throw SqlError("22003", "value out of range: overflow"); }

void FloatSum::Merge(const FloatSum& other) {
  Add(other.sum);
  count += other.count - 1;
}

void RealSum::Merge(const RealSum& other) {
  narrow_ += other.narrow_;
  wide_.Merge(other.wide_);
}

std::optional<float> RealSum::Sum() const {
  constexpr double kMostRowsOfNarrowSum = 10'000;
  if (wide_.count == 0) return std::nullopt;
  const float sum = wide_.count <= kMostRowsOfNarrowSum ? narrow_ : static_cast<float>(wide_.sum);
  if (!std::isfinite(sum) && std::isfinite(wide_.sum)) ThrowFloatOverflow();
  return sum;
}

void FloatSpread::Add(double value) {
  const double distance = AddedDistance(values, value);
  const double count = values.count;
  Grow(squares, count > 1 ? distance * distance / (count * (count - 1)) : 0, IsFinite(*this));
}

void FloatSpread::Merge(const FloatSpread& other) {
  const double distance = DistanceOfMeans(values, other.values);
  const double between = Between(values, other.values, distance * distance);
  values.Merge(other.values);
  Grow(squares, other.squares + between, IsFinite(*this));
}

std::optional<double> FloatSpread::Variance(bool is_sample) const {
  const double freedom = is_sample ? values.count - 1 : values.count;
  return freedom > 0 ? std::optional(squares / freedom) : std::nullopt;
}

void FloatPairs::Add(double y_value, double x_value) {
  const double x_distance = AddedDistance(x.values, x_value);
  const double y_distance = AddedDistance(y.values, y_value);
  const double weight = Count() > 1 ? 1 / (Count() * (Count() - 1)) : 0;
  Grow(x.squares, x_distance * x_distance * weight, IsFinite(x));
  Grow(y.squares, y_distance * y_distance * weight, IsFinite(y));
  Grow(products, x_distance * y_distance * weight, IsFinite(x) && IsFinite(y));
}

void FloatPairs::Merge(const FloatPairs& other) {
  const double distances = DistanceOfMeans(x.values, other.x.values) * DistanceOfMeans(y.values, other.y.values);
  const double between = Between(x.values, other.x.values, distances);
  x.Merge(other.x);
  y.Merge(other.y);
  Grow(products, other.products + between, IsFinite(x) && IsFinite(y));
}

void IntervalSum::Add(Interval span) {
  count++;
  sum =
      CheckedInterval(Int128{sum.months} + span.months, Int128{sum.days} + span.days, Int128{sum.micros} + span.micros);
}

void IntervalSum::Merge(const IntervalSum& other) {
  Add(other.sum);
  count += other.count - 1;
}

}  // namespace duckseal::postgres

// Roots, logarithms, powers and trigonometry.

#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/floats.hpp"
#include "server/dialect/values/numeric_powers.hpp"

namespace duckseal::postgres::functions {
namespace {

using OfDouble = double (*)(double);

constexpr double kRadiansPerDegree = M_PI / 180;

/// NaN passes, and gives NaN.
double Within(double lowest, double highest, double value) {
  if (value < lowest || value > highest) throw SqlError("22003", "input is out of range");
  return value;
}

double Angle(double value) {
  return Within(std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max(), value);
}

double Ratio(double value) { return Within(-1, 1, value); }

double Radicand(double value) {
  RequireRoot(value);
  return value;
}

double Positive(double value) {
  RequireLogarithm(value);
  return value;
}

// In degrees, each function is scaled so that it is exact at 30, 45, 60 and 90.

double SineUpTo30(double degrees) {
  return std::sin(degrees * kRadiansPerDegree) / std::sin(30 * kRadiansPerDegree) / 2;
}

double CosineUpTo60(double degrees) {
  return 1 - (1 - std::cos(degrees * kRadiansPerDegree)) / (1 - std::cos(60 * kRadiansPerDegree)) / 2;
}

struct PointOnCircle {
  explicit PointOnCircle(double degrees) {
    const double turn = std::abs(std::fmod(Angle(degrees), 360));
    const double half = turn > 180 ? 360 - turn : turn;
    const double acute = half > 90 ? 180 - half : half;
    const bool is_below = std::signbit(degrees) != (turn > 180);
    sine = (acute <= 30 ? SineUpTo30(acute) : CosineUpTo60(90 - acute)) * (is_below ? -1 : 1);
    cosine = (acute <= 60 ? CosineUpTo60(acute) : SineUpTo30(90 - acute)) * (half > 90 ? -1 : 1);
  }

  double sine;
  double cosine;
};

/// Adding zero takes the sign from a negative one.
double SlopeInDegrees(double degrees, bool is_inverse) {
  const auto slope = [&](const PointOnCircle& at) { return is_inverse ? at.cosine / at.sine : at.sine / at.cosine; };
  return slope(PointOnCircle(degrees)) / slope(PointOnCircle(45)) + 0.0;
}

double ArcsineUpToHalf(double ratio) { return std::asin(ratio) / std::asin(0.5) * 30; }
double ArccosineFromHalf(double ratio) { return std::acos(ratio) / std::acos(0.5) * 60; }

double ArcsineInDegrees(double ratio) {
  const double size = std::abs(Ratio(ratio));
  return std::copysign(size <= 0.5 ? ArcsineUpToHalf(size) : 90 - ArccosineFromHalf(size), ratio);
}

double ArccosineInDegrees(double ratio) {
  return Ratio(ratio) > 0.5 ? ArccosineFromHalf(ratio) : 90 - ArcsineInDegrees(ratio);
}

double ArctangentAsDegrees(double radians) { return radians / std::atan(1.0) * 45; }

/// DuckDB's functions of these names give NaN or infinity where PostgreSQL's fail, or the other way round.
const std::map<std::string, OfDouble>& FunctionsOfDouble() {
  static const std::map<std::string, OfDouble> kFunctions = {
      {"sqrt", [](double x) { return std::sqrt(Radicand(x)); }},
      {"cbrt", [](double x) { return std::cbrt(x); }},
      {"exp", [](double x) { return Checked(std::exp(x), std::isinf(x), std::isinf(x)); }},
      {"ln", [](double x) { return std::log(Positive(x)); }},
      {"log10", [](double x) { return std::log10(Positive(x)); }},
      {"degrees", [](double x) { return Checked(x / kRadiansPerDegree, std::isinf(x), true); }},
      {"radians", [](double x) { return Checked(x * kRadiansPerDegree, true, x == 0); }},
      {"sin", [](double x) { return std::sin(Angle(x)); }},
      {"cos", [](double x) { return std::cos(Angle(x)); }},
      {"tan", [](double x) { return std::tan(Angle(x)); }},
      {"cot", [](double x) { return 1 / std::tan(Angle(x)); }},
      {"asin", [](double x) { return std::asin(Ratio(x)); }},
      {"acos", [](double x) { return std::acos(Ratio(x)); }},
      {"atan", [](double x) { return std::atan(x); }},
      {"sind", [](double x) { return PointOnCircle(x).sine; }},
      {"cosd", [](double x) { return PointOnCircle(x).cosine; }},
      {"tand", [](double x) { return SlopeInDegrees(x, false); }},
      {"cotd", [](double x) { return SlopeInDegrees(x, true); }},
      {"asind", ArcsineInDegrees},
      {"acosd", ArccosineInDegrees},
      {"atand", [](double x) { return ArctangentAsDegrees(std::atan(x)); }},
      {"sinh", [](double x) { return std::sinh(x); }},
      {"cosh", [](double x) { return std::cosh(x); }},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"asinh", [](double x) { return std::asinh(x); }},
      {"acosh", [](double x) { return std::acosh(Within(1, HUGE_VAL, x)); }},
      {"atanh", [](double x) { return std::atanh(Ratio(x)); }},
  };
  return kFunctions;
}

}  // namespace

void AddPowers(Meanings& meanings) {
  for (const auto& [name, function] : FunctionsOfDouble()) meanings.Native(name, function);
  meanings.Native("atan2", [](double y, double x) { return std::atan2(y, x); });
  meanings.Native("atan2d", [](double y, double x) { return ArctangentAsDegrees(std::atan2(y, x)); });
  meanings.Sql("|/(float8)", "pg.sqrt($1)");
  meanings.Sql("||/(float8)", "pg.cbrt($1)");
  meanings.Sql("log(float8)", "pg.log10($1)");

  meanings.Native("sqrt", SquareRoot);
  meanings.Native("exp", Exponential);
  meanings.Native("ln", NaturalLogarithm);
  meanings.Native("log", Logarithm);
  meanings.Sql("log(numeric)", "pg.log(10, $1)");
  meanings.Sql("log10(numeric)", "pg.log(10, $1)");
  for (const char* name : {"^", "power", "pow"}) {
    meanings.Native(name, FloatPower);
    meanings.Native(name, Power);
  }
}

}  // namespace duckseal::postgres::functions

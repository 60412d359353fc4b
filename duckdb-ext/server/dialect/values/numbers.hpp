#pragma once

// Decimal and floating-point numbers, as text and in PostgreSQL's binary form.

#include <optional>
#include <string>
#include <vector>

#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsDigits(Bytes text) { return !text.empty() && text.find_first_not_of("0123456789") == Bytes::npos; }

/// With zeros in front, up to `width` digits.
std::string Padded(int64_t value, size_t width);

/// An exact number.
struct Decimal {
  bool is_negative = false;
  /// Without leading zeros, so it is empty below 1.
  std::string whole;
  std::string fraction;

  /// Takes a sign, digits with a point, and an exponent. Gives nothing for other text, or beyond 400 places.
  static std::optional<Decimal> Parse(Bytes text);
  bool IsIntegral() const { return fraction.find_first_not_of('0') == std::string::npos; }
  /// Halves go away from zero.
  Decimal Rounded(size_t places) const;
  /// Without an exponent.
  std::string Text() const;
};

/// The narrowest of DuckDB's types that holds all these numbers exactly, each with the places that it has.
std::string ExactTypeFor(const std::vector<std::string>& numbers);

/// Takes a number as DuckDB prints it.
void AppendBinaryNumeric(std::string& out, Bytes text);
std::string ReadBinaryNumeric(BinaryReader& reader);

/// The shortest text that gives the value back, laid out as PostgreSQL does.
void AppendFloat(std::string& out, double value);
void AppendFloat(std::string& out, float value);

}  // namespace duckseal::postgres

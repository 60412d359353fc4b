#pragma once

// The templates of PostgreSQL's to_char and to_number for numbers, such as `FM9,990.00`. The locale is C.

#include <optional>
#include <string>
#include <vector>

#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {

class NumberTemplate {
 public:
  /// Throws if its patterns do not go together.
  explicit NumberTemplate(Bytes text);

  enum class Part : uint8_t {
    kLiteral,
    kNine,
    kZero,
    kPoint,
    kSeparator,
    kCurrency,
    kSignAtDigits,
    kMinus,
    kPlus,
    kEitherSign,
    kBrackets,
    kOrdinal,
    kRoman,
    kShift,
    kExponent,
    kCompact,
    kIgnored,
  };
  struct Slot {
    Part part;
    /// As it is written. A literal is one character.
    std::string text;
  };

  bool Has(Part part) const { return (parts_ >> static_cast<unsigned>(part) & 1U) != 0; }

  std::vector<Slot> slots;
  /// With those after `V`.
  size_t whole_digits = 0;
  size_t places = 0;
  /// The nines after `V`.
  int shift = 0;
  /// The digits between the first `0` before the point and the last `0` are always shown. These count digits from 0.
  std::optional<size_t> first_zero;
  size_t zeros_end = 0;
  /// `S` stands before a digit of the whole part, or after those of `V`.
  bool has_sign_first = false;

 private:
  void Add(Part part, Bytes text);
  void AddDigit(Part part);
  void RequireFits(Part part, Bytes text) const;
  void TakeLiteral(Bytes& rest, bool is_escaped);

  uint32_t parts_ = 0;
};

std::string FormatNumber(const Numeric& number, const NumberTemplate& layout);
/// It shows no more places than the type is sure of.
template <class Float>
std::string FormatFloat(Float number, const NumberTemplate& layout);
Numeric ReadNumber(Bytes text, const NumberTemplate& layout);

/// Of UTF-8.
Bytes TakeFirstCharacter(Bytes& text);

}  // namespace duckseal::postgres

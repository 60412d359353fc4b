#pragma once

// The small parts of a pattern: options, quantifiers, escapes and bracket expressions.

#include <optional>
#include <string>

#include "server/dialect/values/regex/tree.hpp"

namespace duckseal::postgres::regex {

[[noreturn]] void RefuseAsInvalid(const std::string& reason);
[[noreturn]] void RefuseAsTooComplex(const std::string& limit);

struct Quantifier {
  size_t least;
  size_t most;
  Greed greed;
};

class PatternReader {
 public:
  /// Reads the options at the pattern's start.
  PatternReader(Bytes pattern, RegexOptions options);

  const RegexOptions& Options() const { return options_; }
  bool IsAtEnd() const { return at_ == pattern_.size(); }
  bool Sees(std::u32string_view text) const { return pattern_.compare(at_, text.size(), text) == 0; }
  bool Take(std::u32string_view text);
  /// There has to be one.
  char32_t TakeCharacter();
  /// Also spaces, if the pattern is expanded.
  void SkipComments();

  std::optional<Quantifier> TakeQuantifier();
  /// `groups` have been opened so far, which decides between `\12` as a group and as an octal number.
  std::optional<size_t> TakeBackReference(size_t groups);
  /// A character, `.`, an escape that stands for characters, or a bracket expression.
  CharacterSet TakeSet();

 private:
  void TakeOptions();
  void SkipSpaces();
  /// The value of the next character as a digit, if it is one.
  std::optional<unsigned> Digit(unsigned base) const;
  uint32_t TakeNumber(unsigned base, size_t fewest_digits, size_t most_digits);
  size_t TakeCount();

  bool TakeClassEscape(CharacterSet& set);
  char32_t TakeEscaped();
  void TakeBracketItem(CharacterSet& set, bool is_first);
  char32_t TakeBracketCharacter();
  std::u32string TakeUntil(std::u32string_view closing);
  char32_t TakeSingleUntil(std::u32string_view closing);

  std::u32string pattern_;
  size_t at_ = 0;
  RegexOptions options_;
};

}  // namespace duckseal::postgres::regex

#pragma once

#include <bitset>
#include <string_view>
#include <utility>
#include <vector>

namespace duckseal::postgres::regex {

constexpr char32_t kAsciiSize = 128;

bool IsWordCharacter(char32_t character);

/// The characters that one place of a pattern takes.
class CharacterSet {
 public:
  explicit CharacterSet(bool ignores_case) : ignores_case_(ignores_case) {}

  void Add(char32_t character);
  void AddRange(char32_t first, char32_t last);
  /// Takes a name such as `alpha`, and returns whether there is such a class.
  bool AddClass(std::u32string_view name, bool is_negated);
  /// Nothing is added after this.
  void Negate() { is_negated_ = true; }

  bool Has(char32_t character) const;

 private:
  using Test = bool (*)(char32_t);

  void AddAsItIs(char32_t first, char32_t last);

  bool ignores_case_;
  bool is_negated_ = false;
  std::bitset<kAsciiSize> ascii_;
  // These two are asked only about other characters.
  std::vector<std::pair<char32_t, char32_t>> ranges_;
  /// Each with the answer that puts a character in the set.
  std::vector<std::pair<Test, bool>> classes_;
};

}  // namespace duckseal::postgres::regex

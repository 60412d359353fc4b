#include "server/dialect/values/regex/pattern_reader.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::regex {
namespace {

constexpr size_t kNowhere = std::u32string::npos;
constexpr size_t kLargestCount = 255;
constexpr uint32_t kLargestNumber = 0x7FFFFFFE;

[[noreturn]] void RefuseEscape() {
  RefuseAsInvalid(R"(invalid escape \ sequence. A letter is [[:alpha:]], and the edge of a word is \y)");
}

}  // namespace

void RefuseAsInvalid(const std::string& reason) { throw SqlError("2201B", "invalid regular expression: " + reason); }

void RefuseAsTooComplex(const std::string& limit) {
  throw SqlError("54000", "the regular expression is too complex: it may have " + limit + ". Split it into several");
}

PatternReader::PatternReader(Bytes pattern, RegexOptions options)
    : pattern_(unicode::Decoded(pattern)), options_(options) {
  if (!options_.is_literal) TakeOptions();
}

void PatternReader::TakeOptions() {
  if (Take(U"***=")) {
    options_.is_literal = true;
    return;
  }
  Take(U"***:");
  if (!Sees(U"(?") || at_ + 2 == pattern_.size() || !unicode::IsAlpha(pattern_[at_ + 2])) return;
  for (at_ += 2; !Take(U")");) {
    if (IsAtEnd() || !options_.Apply(TakeCharacter())) RefuseAsInvalid("invalid embedded option");
  }
}

bool PatternReader::Take(std::u32string_view text) {
  if (!Sees(text)) return false;
  at_ += text.size();
  return true;
}

char32_t PatternReader::TakeCharacter() {
  if (IsAtEnd()) RefuseAsInvalid("it ends inside brackets [], or after a backslash");
  return pattern_[at_++];
}

void PatternReader::SkipSpaces() {
  while (options_.is_expanded && !IsAtEnd() && (Sees(U"#") || unicode::IsSpace(pattern_[at_]))) {
    at_ = Sees(U"#") ? std::min(pattern_.find('\n', at_), pattern_.size()) : at_ + 1;
  }
}

void PatternReader::SkipComments() {
  for (SkipSpaces(); Take(U"(?#"); SkipSpaces()) {
    at_ = std::min(pattern_.find(')', at_), pattern_.size());
    Take(U")");
  }
}

std::optional<unsigned> PatternReader::Digit(unsigned base) const {
  if (IsAtEnd() || pattern_[at_] >= kAsciiSize) return std::nullopt;
  const size_t value = std::u32string_view(U"0123456789abcdef").find(unicode::ToLower(pattern_[at_]));
  return value < base ? std::optional<unsigned>(value) : std::nullopt;
}

/// A number that is too large comes out as one more than the largest.
uint32_t PatternReader::TakeNumber(unsigned base, size_t fewest_digits, size_t most_digits) {
  uint64_t number = 0;
  size_t digits = 0;
  for (; digits < most_digits && Digit(base); digits++, at_++) {
    number = std::min<uint64_t>(number * base + *Digit(base), kLargestNumber + 1);
  }
  if (digits < fewest_digits) RefuseEscape();
  return number;
}

size_t PatternReader::TakeCount() {
  size_t count = 0;
  for (; Digit(10); SkipSpaces()) {
    count = count * 10 + TakeNumber(10, 1, 1);
    if (count > kLargestCount) RefuseAsInvalid("invalid repetition count(s). The largest is 255");
  }
  return count;
}

std::optional<Quantifier> PatternReader::TakeQuantifier() {
  const auto take_greed = [&] { return Take(U"?") ? Greed::kShortest : Greed::kLongest; };
  if (Take(U"*")) return Quantifier{0, RegexNode::kUnlimited, take_greed()};
  if (Take(U"+")) return Quantifier{1, RegexNode::kUnlimited, take_greed()};
  if (Take(U"?")) return Quantifier{0, 1, take_greed()};
  const size_t start = at_;
  if (!Take(U"{")) return std::nullopt;
  SkipSpaces();
  if (!Digit(10)) {  // The brace is then an ordinary character.
    at_ = start;
    return std::nullopt;
  }
  const size_t least = TakeCount();
  const bool is_range = Take(U",");
  SkipSpaces();
  const size_t most = !is_range ? least : Digit(10) ? TakeCount() : RegexNode::kUnlimited;
  if (least > most || !Take(U"}")) RefuseAsInvalid("invalid repetition count(s)");
  const Greed greed = take_greed();
  return Quantifier{least, most, is_range ? greed : Greed::kNone};
}

std::optional<size_t> PatternReader::TakeBackReference(size_t groups) {
  const size_t start = at_;
  if (Take(U"\\") && Digit(10).value_or(0) > 0) {
    const size_t number = TakeNumber(10, 1, kNowhere);
    if (number < 10 || number <= groups) return number;
  }
  at_ = start;
  return std::nullopt;
}

bool PatternReader::TakeClassEscape(CharacterSet& set) {
  if (Take(U"\\d") || Take(U"\\D")) return set.AddClass(U"digit", pattern_[at_ - 1] == 'D');
  if (Take(U"\\s") || Take(U"\\S")) return set.AddClass(U"space", pattern_[at_ - 1] == 'S');
  if (Take(U"\\w") || Take(U"\\W")) return set.AddClass(U"word", pattern_[at_ - 1] == 'W');
  return false;
}

/// What follows a backslash, if it stands for one character.
char32_t PatternReader::TakeEscaped() {
  constexpr std::u32string_view kLetters = U"abBefnrtv";
  constexpr std::u32string_view kMeanings = U"\a\b\\\x1B\f\n\r\t\v";
  if (const std::optional<unsigned> first = Digit(8)) return TakeNumber(8, 1, *first < 4 ? 3 : 2);
  const char32_t letter = TakeCharacter();
  if (letter >= kAsciiSize || !unicode::IsAlnum(letter)) return letter;
  if (const size_t index = kLetters.find(letter); index != kNowhere) return kMeanings[index];
  if (letter == 'c') return TakeCharacter() % 32;
  if (letter != 'x' && letter != 'u' && letter != 'U') RefuseEscape();
  const size_t digits = letter == 'u' ? 4 : 8;
  const uint32_t number = letter == 'x' ? TakeNumber(16, 1, kNowhere) : TakeNumber(16, digits, digits);
  if (number > kLargestNumber) RefuseEscape();
  return number;
}

std::u32string PatternReader::TakeUntil(std::u32string_view closing) {
  std::u32string name;
  while (!Take(closing)) name += TakeCharacter();
  return name;
}

char32_t PatternReader::TakeSingleUntil(std::u32string_view closing) {
  const std::u32string name = TakeUntil(closing);
  if (name.size() == 1) return name[0];
  throw SqlError("0A000", "names of characters are not supported in a regular expression. Write the character itself");
}

char32_t PatternReader::TakeBracketCharacter() {
  if (Sees(U"[:") || Sees(U"[=")) RefuseAsInvalid("invalid character range");
  if (Take(U"[.")) return TakeSingleUntil(U".]");
  if (TakeBackReference(0)) RefuseEscape();
  return Take(U"\\") ? TakeEscaped() : TakeCharacter();
}

void PatternReader::TakeBracketItem(CharacterSet& set, bool is_first) {
  const auto sees_range_sign = [&] { return Sees(U"-") && !Sees(U"-]"); };
  if (!is_first && sees_range_sign()) RefuseAsInvalid("invalid character range. Put a plain - first or last");
  if (TakeClassEscape(set)) return;
  if (Take(U"[=")) return set.Add(TakeSingleUntil(U"=]"));
  if (Take(U"[:")) {
    if (!set.AddClass(TakeUntil(U":]"), false)) RefuseAsInvalid("invalid character class");
    return;
  }
  const char32_t first = TakeBracketCharacter();
  if (!sees_range_sign()) return set.Add(first);
  at_++;
  const char32_t last = TakeBracketCharacter();
  if (first > last) RefuseAsInvalid("invalid character range");
  set.AddRange(first, last);
}

CharacterSet PatternReader::TakeSet() {
  CharacterSet set(options_.ignores_case);
  bool is_negated = false;
  if (options_.is_literal) {
    set.Add(TakeCharacter());
  } else if (Take(U".")) {
    is_negated = true;
  } else if (Take(U"[")) {
    is_negated = Take(U"^");
    TakeBracketItem(set, true);
    while (!Take(U"]")) TakeBracketItem(set, false);
  } else if (!TakeClassEscape(set)) {
    set.Add(Take(U"\\") ? TakeEscaped() : TakeCharacter());
  }
  if (is_negated && options_.stops_at_newline) set.Add('\n');
  if (is_negated) set.Negate();
  return set;
}

}  // namespace duckseal::postgres::regex

#pragma once

// SQL as tokens, and changes to it. What a role may run never rests on these: DuckDB parses the result afresh.

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

namespace duckseal::postgres {

/// A statement without its spaces and comments. Any position may be asked about, so `at - 1` needs no check.
class Tokens {
 public:
  enum class Kind : uint8_t { kNone, kWord, kQuotedName, kString, kNumber, kParameter, kOperator, kPunctuation };
  static constexpr size_t kNowhere = SIZE_MAX / 2;

  explicit Tokens(std::string sql);

  const std::string& Sql() const { return sql_; }
  size_t Size() const { return tokens_.size(); }
  Kind KindAt(size_t at) const { return at < Size() ? tokens_[at].kind : Kind::kNone; }
  std::string_view Text(size_t at) const { return Text(at, at + 1); }
  /// From one token up to another, with all that stands between them.
  std::string_view Text(size_t begin, size_t end) const;
  /// The spaces and comments after a token.
  std::string_view Between(size_t at) const;

  /// `lower` is a word in lower case, an operator or a punctuation mark.
  bool Is(size_t at, std::string_view lower) const;
  bool IsAny(size_t at, std::initializer_list<std::string_view> choices) const;
  bool IsName(size_t at) const { return KindAt(at) == Kind::kWord || KindAt(at) == Kind::kQuotedName; }
  /// In lower case, unless it is quoted. Empty for any other token.
  std::string Name(size_t at) const;
  /// A string's value.
  std::string String(size_t at) const;
  /// The `n` of `$n`, or 0 for any other token.
  size_t ParameterNumber(size_t at) const;
  /// The bracket that matches this one, or kNowhere.
  size_t Partner(size_t at) const { return at < Size() ? tokens_[at].partner : kNowhere; }

 private:
  friend class Edits;

  struct Token {
    Kind kind;
    uint32_t start;
    uint32_t end;
    size_t partner;
  };

  void PairBrackets();

  std::string sql_;
  std::vector<Token> tokens_;
};

/// Changes to a statement. All else stays as it was written.
class Edits {
 public:
  bool IsEmpty() const { return changes_.empty(); }
  /// Of replacements that overlap, the first one in the statement holds.
  void Replace(size_t begin, size_t end, std::string text);
  void Replace(size_t at, std::string text) { Replace(at, at + 1, std::move(text)); }
  void Prepend(size_t at, const std::string& text) { changes_[at].before += text; }
  void Append(size_t at, const std::string& text) { changes_[at].after += text; }

  std::string Apply(const Tokens& tokens) const;

 private:
  struct Change {
    std::string before;
    std::string replacement;
    /// How many tokens the replacement stands for.
    size_t replaced = 0;
    std::string after;
  };

  std::map<size_t, Change> changes_;
};

}  // namespace duckseal::postgres

#pragma once

#include <utility>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/commands.hpp"

namespace duckseal::postgres {

/// Reads a command's tokens from left to right.
class Scanner {
 public:
  explicit Scanner(const Tokens& tokens) : tokens_(tokens), end_(tokens.Size()) {
    while (tokens.Is(end_ - 1, ";")) end_--;
  }

  bool AtEnd() const { return at_ >= end_; }
  Tokens::Kind NextKind() const { return AtEnd() ? Tokens::Kind::kNone : tokens_.KindAt(at_); }
  bool Sees(std::string_view word) const { return tokens_.Is(at_, word); }

  /// Takes these words if all of them follow in this order.
  bool Take(std::initializer_list<std::string_view> phrase) {
    size_t at = at_;
    for (const std::string_view word : phrase) {
      if (!tokens_.Is(at++, word)) return false;
    }
    at_ = at;
    return true;
  }
  bool Take(std::string_view word) { return Take(std::initializer_list<std::string_view>{word}); }
  bool TakeAny(std::initializer_list<std::string_view> choices) {
    const bool is_found = tokens_.IsAny(at_, choices);
    if (is_found) at_++;
    return is_found;
  }

  std::string TakeName() {
    if (!tokens_.IsName(at_)) Fail();
    return tokens_.Name(at_++);
  }

  /// A string, a name, or a number with its sign.
  std::string TakeValue() {
    if (NextKind() == Tokens::Kind::kString) return tokens_.String(at_++);
    if (tokens_.IsName(at_)) return TakeName();
    const std::string sign = Take("-") ? "-" : "";
    Take("+");
    if (NextKind() != Tokens::Kind::kNumber) Fail();
    return sign + std::string(tokens_.Text(at_++));
  }

  /// What stands between the brackets that follow.
  std::string TakeBracketed() {
    const size_t closing = tokens_.Partner(at_);
    if (!Sees("(") || closing == Tokens::kNowhere) Fail();
    return std::string(tokens_.Text(std::exchange(at_, closing + 1) + 1, closing));
  }

  std::string TakeRest() { return std::string(tokens_.Text(std::exchange(at_, end_), end_)); }

  void Expect(std::string_view word) {
    if (!Take(word)) Fail();
  }

  [[noreturn]] void Fail() const {
    throw SqlError("42601", "syntax error in " + Upper(tokens_.Text(0)) + " at " +
                                (AtEnd() ? "its end" : "or near " + Quoted(tokens_.Text(at_))));
  }

 private:
  const Tokens& tokens_;
  size_t at_ = 0;
  size_t end_;
};

// Each of these starts after the command's first word, and gives command::Query for what is left to DuckDB.
Command ParseCopy(Scanner& scanner);
Command ParseAnalyze(Scanner& scanner);
Command ParseTruncate(Scanner& scanner);
Command ParseDrop(Scanner& scanner);
Command ParseSet(Scanner& scanner);
Command ParseReset(Scanner& scanner);
Command ParseShow(Scanner& scanner);
/// `prefix` is "default_" for the modes of later transactions.
std::vector<command::Assignment> ParseTransactionModes(Scanner& scanner, const std::string& prefix);

}  // namespace duckseal::postgres

#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "engine/api.hpp"

namespace duckseal::roles {

/// A statement's tokens without its comments, in lower case.
class TokenCursor {
 public:
  TokenCursor(cxx::Connection& connection, std::string_view sql) : sql_(sql) {
    for (const cxx::Token& token : connection.Tokenize(sql).tokens) {
      if (token.type != cxx::TokenType::COMMENT && token.type != cxx::TokenType::TERMINATOR) tokens_.push_back(token);
    }
  }

  bool AtEnd() const { return next_ >= tokens_.size(); }
  std::string_view Raw() const { return AtEnd() ? "" : sql_.substr(tokens_[next_].start, tokens_[next_].length); }
  std::string Rest() const { return AtEnd() ? "" : std::string(sql_.substr(tokens_[next_].start)); }

  bool Take(std::initializer_list<std::string_view> choices) {
    const bool found = !AtEnd() && std::find(choices.begin(), choices.end(), Lower(Raw())) != choices.end();
    if (found) next_++;
    return found;
  }

  void SkipPast(std::string_view word) {
    while (!AtEnd() && !Take({word})) next_++;
  }

 private:
  std::string_view sql_;
  std::vector<cxx::Token> tokens_;
  size_t next_ = 0;
};

}  // namespace duckseal::roles

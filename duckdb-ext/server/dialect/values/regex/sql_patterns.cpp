#include "server/dialect/values/regex/sql_patterns.hpp"

#include <array>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::regex {
namespace {

void CheckEscape(Bytes escape) {
  if (unicode::Length(escape) > 1) throw SqlError("22025", "invalid escape string. It must be empty or one character");
}

bool TakeEscape(Bytes& rest, Bytes escape) {
  if (escape.empty() || !StartsWith(rest, escape)) return false;
  rest.remove_prefix(escape.size());
  return true;
}

char TakeByte(Bytes& rest) {
  const char byte = rest.front();
  rest.remove_prefix(1);
  return byte;
}

bool IsOneOf(char byte, std::string_view bytes) { return bytes.find(byte) != std::string_view::npos; }

/// Copies a bracket expression, from after its `[`. Only the escape means something else there than in a regular one.
void CopyBrackets(Bytes& rest, Bytes escape, std::string& expression) {
  const size_t start = expression.size();
  for (size_t depth = 1; depth > 0 && !rest.empty();) {
    if (TakeEscape(rest, escape)) {
      if (!rest.empty()) expression += {'\\', TakeByte(rest)};
      continue;
    }
    const std::string_view so_far = std::string_view(expression).substr(start);
    const char byte = TakeByte(rest);
    if (byte == '[') depth++;
    if (byte == ']' && !so_far.empty() && so_far != "^") depth--;
    expression.append(byte == '\\' ? 2 : 1, byte);
  }
}

}  // namespace

std::string WithBackslashAsEscape(Bytes pattern, Bytes escape) {
  CheckEscape(escape);
  std::string respelled;
  while (!pattern.empty()) {
    if (TakeEscape(pattern, escape)) {
      respelled += '\\';
      if (!pattern.empty()) unicode::AppendCharacter(respelled, unicode::TakeCharacter(pattern));
    } else {
      const char byte = TakeByte(pattern);
      respelled.append(byte == '\\' ? 2 : 1, byte);
    }
  }
  return respelled;
}

std::string RegexForSimilar(Bytes pattern, Bytes escape) {
  // The part before the quotes takes as little as it can, and that between them as much.
  constexpr std::array kAtQuotes = {"){1,1}?(", "){1,1}(?:"};
  CheckEscape(escape);
  std::string expression = "^(?:";
  size_t quotes = 0;
  while (!pattern.empty()) {
    const bool is_escaped = TakeEscape(pattern, escape);
    if (pattern.empty()) break;
    const char byte = TakeByte(pattern);
    if (is_escaped && byte == '"') {
      if (quotes == kAtQuotes.size()) {
        throw SqlError("2200C", "SQL regular expression may not contain more than two escape-double-quote separators");
      }
      expression += kAtQuotes[quotes++];
    } else if (is_escaped || IsOneOf(byte, "\\.^$")) {
      expression += {'\\', byte};
    } else {
      expression += byte == '%' ? ".*" : byte == '_' ? "." : byte == '(' ? "(?:" : std::string(1, byte);
      if (byte == '[') CopyBrackets(pattern, escape, expression);
    }
  }
  return expression + ")$";
}

std::optional<std::string> LikeForRegex(Bytes pattern) {
  const bool is_at_start = StartsWith(pattern, "^");
  const bool is_at_end = EndsWith(pattern, "$");
  pattern.remove_prefix(is_at_start ? 1 : 0);
  pattern.remove_suffix(is_at_end ? 1 : 0);
  if (pattern.find_first_of("\\^$.[(){|*+?%_") != Bytes::npos) return std::nullopt;
  return std::string(is_at_start ? "" : "%").append(pattern).append(is_at_end ? "" : "%");
}

}  // namespace duckseal::postgres::regex

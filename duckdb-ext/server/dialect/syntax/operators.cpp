#include "server/dialect/syntax/operands.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

/// The position after an operand or a CASE, or `begin` if there is neither.
size_t TermEnd(const Tokens& tokens, size_t begin) {
  constexpr size_t kLongestCase = 1024;
  if (!tokens.Is(begin, "case")) return OperandEnd(tokens, begin);
  size_t depth = 0;
  for (size_t at = begin; at < std::min(tokens.Size(), begin + kLongestCase); at++) {
    if (tokens.Is(at, "case")) depth++;
    if (tokens.Is(at, "end") && --depth == 0) return at + 1;
  }
  return begin;
}

/// The position after `a || b || c`, or `begin` if that is not what begins there.
size_t PatternEnd(const Tokens& tokens, size_t begin) {
  for (size_t term = begin;;) {
    const size_t end = TermEnd(tokens, term);
    if (end == term) return begin;
    if (!tokens.Is(end, "||")) return tokens.Is(end, "collate") ? end + 2 : end;
    term = end + 1;
  }
}

void Wrap(Pass& pass, size_t begin, size_t end, const std::string& function) {
  if (end == begin) return;
  pass.edits.Prepend(begin, " " + function + "(");
  pass.edits.Append(end - 1, ")");
}

}  // namespace

void LikeEscapes(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  const bool is_symbol = tokens.IsAny(at, {"~~", "!~~", "~~*", "!~~*"});
  if (!(is_symbol || tokens.IsAny(at, {"like", "ilike"})) || tokens.IsAny(at - 1, {"(", ","})) return;
  const size_t end = PatternEnd(tokens, at + 1);
  // Without an escape, DuckDB can turn a pattern into a range.
  const bool is_plain = tokens.KindAt(at + 1) == Tokens::Kind::kString &&
                        !tokens.Is(OperandEnd(tokens, at + 1), "||") &&
                        tokens.String(at + 1).find('\\') == std::string::npos;
  if (end == at + 1 || is_plain || tokens.Is(end, "escape")) return;
  if (is_symbol) {
    const std::string_view symbol = tokens.Text(at);
    pass.edits.Replace(
        at, std::string(symbol.front() == '!' ? " NOT" : "") + (symbol.back() == '*' ? " ILIKE " : " LIKE "));
  }
  pass.edits.Append(end - 1, " ESCAPE '\\' ");
}

void SimilarPatterns(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "similar") || !tokens.Is(at + 1, "to")) return;
  Wrap(pass, at + 2, PatternEnd(tokens, at + 2), "_pg_similar_pattern");
}

void ZoneOperands(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (tokens.Is(at, "at") && tokens.Is(at + 1, "time") && tokens.Is(at + 2, "zone")) {
    Wrap(pass, at + 3, OperandEnd(tokens, at + 3), "_pg_zone");
  } else if (tokens.Is(at, "timezone") && tokens.Is(at + 1, "(") && tokens.Is(OperandEnd(tokens, at + 2), ",")) {
    Wrap(pass, at + 2, OperandEnd(tokens, at + 2), "_pg_zone");
  }
}

}  // namespace duckseal::postgres::rules

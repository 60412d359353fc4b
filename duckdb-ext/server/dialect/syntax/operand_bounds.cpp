#include "server/dialect/syntax/operand_bounds.hpp"

#include "server/dialect/syntax/type_names.hpp"

namespace duckseal::postgres {
namespace {

using Kind = Tokens::Kind;

bool Opens(const Tokens& tokens, size_t at, std::string_view bracket) {
  return tokens.Is(at, bracket) && tokens.Partner(at) != Tokens::kNowhere;
}

/// A name, unless it is a word that stands between expressions.
bool NamesSomething(const Tokens& tokens, size_t at) {
  return tokens.IsName(at) &&
         (tokens.Is(at - 1, ".") ||
          !tokens.IsAny(at, {"all",    "and",  "any",  "as",     "between", "by",        "case",   "distinct",
                             "else",   "end",  "from", "having", "ilike",   "in",        "is",     "like",
                             "limit",  "not",  "on",   "or",     "offset",  "returning", "select", "set",
                             "values", "some", "then", "when",   "where",   "qualify",   "using"}));
}

bool IsConstant(const Tokens& tokens, size_t at) {
  const Kind kind = tokens.KindAt(at);
  return kind == Kind::kString || kind == Kind::kNumber || kind == Kind::kParameter;
}

bool StartsTypedConstant(const Tokens& tokens, size_t at) {
  return tokens.IsAny(at, {"date", "time", "timestamp", "timestamptz", "interval"}) &&
         tokens.KindAt(at + 1) == Kind::kString;
}

/// The position after one cast, subscript, field or clause of a call, or `at` if none begins there.
size_t SuffixEnd(const Tokens& tokens, size_t at) {
  if (tokens.Is(at, "::")) return TypeEnd(tokens, at + 1);
  if (tokens.Is(at, ".") && tokens.IsName(at + 1)) return at + 2;
  if (Opens(tokens, at, "[") || (Opens(tokens, at, "(") && tokens.IsName(at - 1))) return tokens.Partner(at) + 1;
  if (!tokens.Is(at - 1, ")")) return at;
  if (tokens.IsAny(at, {"filter", "over"}) && Opens(tokens, at + 1, "(")) return tokens.Partner(at + 1) + 1;
  if (tokens.Is(at, "within") && Opens(tokens, at + 2, "(")) return tokens.Partner(at + 2) + 1;
  return tokens.Is(at, "over") && tokens.IsName(at + 1) ? at + 2 : at;
}

}  // namespace

size_t OperandEnd(const Tokens& tokens, size_t begin) {
  size_t at = begin + 1;
  if (Opens(tokens, begin, "(") || Opens(tokens, begin, "[")) {
    at = tokens.Partner(begin) + 1;
  } else if (StartsTypedConstant(tokens, begin)) {
    at = begin + 2;
  } else if (!IsConstant(tokens, begin) && !NamesSomething(tokens, begin)) {
    return begin;
  }
  for (size_t next = 0; (next = SuffixEnd(tokens, at)) != at;) at = next;
  return at;
}

}  // namespace duckseal::postgres

#include "server/dialect/syntax/tokens.hpp"

#include <strings.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "server/dialect/values/backslashes.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Kind = Tokens::Kind;

constexpr Bytes kOperatorCharacters = "+-*/<>=~!@#%^&|`?";

bool StartsWord(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0; }
bool StartsComment(Bytes rest) { return StartsWith(rest, "--") || StartsWith(rest, "/*"); }

template <class Condition>
size_t RunEnd(Bytes text, size_t from, const Condition& condition) {
  return std::find_if_not(text.begin() + from, text.end(), condition) - text.begin();
}

// Each of these gives the size of what `rest` begins with. What is not closed reaches to the end.

size_t CommentSize(Bytes rest) {
  if (StartsWith(rest, "--")) return std::min(rest.find_first_of("\r\n"), rest.size());
  size_t size = 2;
  for (size_t depth = 1; depth > 0 && size < rest.size();) {
    const Bytes pair = rest.substr(size, 2);
    if (pair == "/*") depth++;
    if (pair == "*/") depth--;
    size += pair == "/*" || pair == "*/" ? 2 : 1;
  }
  return size;
}

size_t QuotedSize(Bytes rest, bool has_escapes) {
  const char quote = rest[0];
  for (size_t i = 1; i < rest.size(); i++) {
    const bool is_doubled = rest[i] == quote && i + 1 < rest.size() && rest[i + 1] == quote;
    if (is_doubled || (has_escapes && rest[i] == '\\')) {
      i++;
    } else if (rest[i] == quote) {
      return i + 1;
    }
  }
  return rest.size();
}

size_t NumberSize(Bytes rest) {
  size_t size = RunEnd(rest, 0, [](char c) { return IsDigit(c) || c == '.' || c == '_'; });
  const Bytes following = rest.substr(size);
  if (following.size() > 1 && (following[0] == 'e' || following[0] == 'E')) {
    const size_t digits = following[1] == '+' || following[1] == '-' ? 2 : 1;
    if (IsDigits(following.substr(digits, 1))) size = RunEnd(rest, size + digits, IsDigit);
  }
  return size;
}

size_t OperatorSize(Bytes rest) {
  constexpr size_t kLongestOperator = 8;
  size_t size = 1;
  while (size < std::min(rest.size(), kLongestOperator) && kOperatorCharacters.find(rest[size]) != Bytes::npos &&
         !StartsComment(rest.substr(size))) {
    size++;
  }
  // In DuckDB's `a=?` the question mark is a parameter.
  if (size > 1 && rest[size - 1] == '?' && rest.substr(0, size) != "@?") size--;
  // In `a<-1` the minus belongs to the number.
  const bool may_end_in_sign = rest.substr(0, size).find_first_of("~!@#%^&|`?") != Bytes::npos;
  while (!may_end_in_sign && size > 1 && (rest[size - 1] == '+' || rest[size - 1] == '-')) size--;
  return size;
}

std::pair<Kind, size_t> DollarToken(Bytes rest) {
  if (IsDigits(rest.substr(1, 1))) return {Kind::kParameter, RunEnd(rest, 1, IsDigit)};
  const size_t tag_end = RunEnd(rest, 1, [](char c) { return StartsWord(c) || IsDigit(c); });
  if (rest.substr(tag_end, 1) != "$") return {Kind::kPunctuation, 1};
  const Bytes tag = rest.substr(0, tag_end + 1);
  const size_t closing = rest.find(tag, tag.size());
  return {Kind::kString, closing == Bytes::npos ? rest.size() : closing + tag.size()};
}

/// The kind is kNone for a space or a comment.
std::pair<Kind, size_t> NextToken(Bytes rest) {
  const char c = rest[0];
  if (c == ' ' || (c >= '\t' && c <= '\r')) return {Kind::kNone, 1};
  if (StartsComment(rest)) return {Kind::kNone, CommentSize(rest)};
  if (c == '\'') return {Kind::kString, QuotedSize(rest, false)};
  if (c == '"') return {Kind::kQuotedName, QuotedSize(rest, false)};
  if (StartsWith(rest, "E'") || StartsWith(rest, "e'")) return {Kind::kString, 1 + QuotedSize(rest.substr(1), true)};
  if (c == '$') return DollarToken(rest);
  if (StartsWord(c))
    return {Kind::kWord, RunEnd(rest, 0, [](char d) { return StartsWord(d) || IsDigit(d) || d == '$'; })};
  if (IsDigit(c) || (c == '.' && IsDigits(rest.substr(1, 1)))) return {Kind::kNumber, NumberSize(rest)};
  if (kOperatorCharacters.find(c) != Bytes::npos) return {Kind::kOperator, OperatorSize(rest)};
  return {Kind::kPunctuation, StartsWith(rest, "::") ? 2 : 1};
}

/// Backslashes stay.
std::string Unquoted(Bytes quoted, bool has_escapes = false) {
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); i++) {
    text += quoted[i];
    if (has_escapes && quoted[i] == '\\') {
      text += quoted[++i];
    } else if (quoted[i] == quoted[0]) {
      i++;
    }
  }
  return text;
}

}  // namespace

Tokens::Tokens(std::string sql) : sql_(std::move(sql)) {
  for (size_t start = 0; start < sql_.size();) {
    const auto [kind, size] = NextToken(Bytes(sql_).substr(start));
    if (kind != Kind::kNone) {
      tokens_.push_back({kind, static_cast<uint32_t>(start), static_cast<uint32_t>(start + size), kNowhere});
    }
    start += size;
  }
  PairBrackets();
}

void Tokens::PairBrackets() {
  std::vector<size_t> open;
  for (size_t at = 0; at < Size(); at++) {
    if (KindAt(at) != Kind::kPunctuation) continue;
    if (IsAny(at, {"(", "[", "{"})) open.push_back(at);
    if (open.empty() || !IsAny(at, {")", "]", "}"})) continue;
    tokens_[at].partner = open.back();
    tokens_[open.back()].partner = at;
    open.pop_back();
  }
}

std::string_view Tokens::Text(size_t begin, size_t end) const {
  end = std::min(end, Size());
  if (begin >= end) return {};
  return Bytes(sql_).substr(tokens_[begin].start, tokens_[end - 1].end - tokens_[begin].start);
}

std::string_view Tokens::Between(size_t at) const {
  if (at >= Size() || at + 1 == Size()) return {};
  return Bytes(sql_).substr(tokens_[at].end, tokens_[at + 1].start - tokens_[at].end);
}

bool Tokens::Is(size_t at, std::string_view lower) const {
  return at < Size() && tokens_[at].end - tokens_[at].start == lower.size() &&
         strncasecmp(&sql_[tokens_[at].start], lower.data(), lower.size()) == 0;
}

bool Tokens::IsAny(size_t at, std::initializer_list<std::string_view> choices) const {
  return std::any_of(choices.begin(), choices.end(), [&](std::string_view choice) { return Is(at, choice); });
}

std::string Tokens::Name(size_t at) const {
  if (KindAt(at) == Kind::kQuotedName) return Unquoted(Text(at));
  return KindAt(at) == Kind::kWord ? Lower(Text(at)) : "";
}

std::string Tokens::String(size_t at) const {
  if (KindAt(at) != Kind::kString) return "";
  const Bytes text = Text(at);
  if (text[0] == '\'') return Unquoted(text);
  if (text[0] != '$') return WithoutBackslashes(Unquoted(text.substr(1), true), true);
  const size_t tag_size = text.find('$', 1) + 1;
  return std::string(text.substr(tag_size, text.size() - std::min(text.size(), 2 * tag_size)));
}

size_t Tokens::ParameterNumber(size_t at) const {
  constexpr size_t kLongest = 6;
  if (KindAt(at) != Kind::kParameter || Text(at).size() > kLongest) return 0;
  return std::stoul(std::string(Text(at).substr(1)));
}

void Edits::Replace(size_t begin, size_t end, std::string text) {
  Change& change = changes_[begin];
  change.replacement = std::move(text);
  change.replaced = end - begin;
}

std::string Edits::Apply(const Tokens& tokens) const {
  const Bytes sql = tokens.Sql();
  std::string text;
  size_t copied = 0;
  for (const auto& [at, change] : changes_) {
    if (at >= tokens.Size() || tokens.tokens_[at].start < copied) continue;
    text += sql.substr(copied, tokens.tokens_[at].start - copied);
    text.append(change.before).append(change.replaced > 0 ? change.replacement : tokens.Text(at)).append(change.after);
    copied = tokens.tokens_[std::min(at + std::max<size_t>(change.replaced, 1), tokens.Size()) - 1].end;
  }
  return text.append(sql.substr(copied));
}

}  // namespace duckseal::postgres

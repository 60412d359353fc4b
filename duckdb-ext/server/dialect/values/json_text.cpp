#include "server/dialect/values/json_text.hpp"

#include <charconv>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::json {
namespace {

/// The same as for DuckDB's functions of JSON.
constexpr size_t kDeepest = 1000;
/// PostgreSQL's limit for a jsonb.
constexpr size_t kLongestText = size_t{256} << 20U;

constexpr Bytes kEscaped = "\"\\\b\f\n\r\t/";
constexpr Bytes kEscapeLetters = "\"\\bfnrt/";
constexpr size_t kUnicodeEscapeSize = 6;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

[[noreturn]] void ThrowInvalid(const std::string& fault) {
  throw SqlError("22P02", "invalid input syntax for type json: " + fault);
}

/// The number of the `\u00e9` that the text begins with, if it does.
std::optional<uint16_t> CodeUnit(Bytes text) {
  if (text.size() < kUnicodeEscapeSize || !StartsWith(text, "\\u")) return std::nullopt;
  uint16_t unit = 0;
  const char* end = text.data() + kUnicodeEscapeSize;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
}

/// Takes one such escape, or the two that UTF-16 needs beyond FFFF.
uint32_t TakeCodePoint(Bytes& rest) {
  const auto take_unit = [&] {
    const std::optional<uint16_t> unit = CodeUnit(rest);
    if (!unit) ThrowInvalid("a whole Unicode escape was expected at " + Quoted(rest));
    rest.remove_prefix(kUnicodeEscapeSize);
    return uint32_t{*unit};
  };
  const uint32_t first = take_unit();
  if (first < 0xd800 || first > 0xdfff) return first;
  const uint32_t second = first < 0xdc00 ? take_unit() : 0;
  if (second < 0xdc00 || second > 0xdfff) ThrowInvalid("a Unicode surrogate lacks its other half");
  return 0x10000 + ((first - 0xd800) << 10U) + (second - 0xdc00);
}

// NOLINTBEGIN(misc-no-recursion): `kDeepest` bounds it
class ValueScanner {
 public:
  /// It keeps the members of that many levels.
  ValueScanner(Bytes text, bool is_strict, size_t levels) : rest_(text), is_strict_(is_strict), levels_(levels) {
    NoteWork(text.size());
  }

  Member Whole() {
    Member whole;
    whole.value = Value(0, whole.members);
    SkipSpaces();
    if (!rest_.empty()) Fail();
    return whole;
  }

 private:
  char Next() const { return rest_.empty() ? '\0' : rest_[0]; }

  bool Take(char c) {
    if (Next() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  template <class Test>
  Bytes TakeWhile(Test test) {
    const Bytes start = rest_;
    while (!rest_.empty() && test(rest_[0])) rest_.remove_prefix(1);
    return TakenSince(start);
  }

  Bytes TakenSince(Bytes start) const { return start.substr(0, start.size() - rest_.size()); }
  void SkipSpaces() { TakeWhile(IsSpace); }

  bool TakeMark(char mark) {
    SkipSpaces();
    return Take(mark);
  }

  [[noreturn]] void Fail() const {
    ThrowInvalid(rest_.empty() ? "the text ends too early" : "unexpected " + Quoted(rest_));
  }

  Bytes Value(size_t depth, Members& members) {
    SkipSpaces();
    const Bytes start = rest_;
    if (Take('[')) {
      Container(']', depth + 1, members);
    } else if (Take('{')) {
      Container('}', depth + 1, members);
    } else if (Next() == '"') {
      String();
    } else {
      NumberOrWord();
    }
    return TakenSince(start);
  }

  void Container(char closing, size_t depth, Members& members) {
    if (depth > kDeepest) throw SqlError("54001", "This JSON is nested too deeply: the server's limit is 1,000 levels");
    if (TakeMark(closing)) return;
    do {
      if (!is_strict_ && TakeMark(closing)) return;
      Member member;
      if (closing == '}') member.key = String();
      if (closing == '}' && !TakeMark(':')) Fail();
      member.value = Value(depth, member.members);
      if (depth <= levels_) members.push_back(std::move(member));
    } while (TakeMark(','));
    if (!TakeMark(closing)) Fail();
  }

  Bytes String() {
    SkipSpaces();
    const Bytes start = rest_;
    if (!Take('"')) Fail();
    for (;;) {
      TakeWhile([](char c) { return c != '"' && c != '\\' && static_cast<uint8_t>(c) >= ' '; });
      if (Take('"')) return TakenSince(start);
      if (!StartsWith(rest_, "\\u")) {
        if (!Take('\\') || kEscapeLetters.find(Next()) == Bytes::npos) Fail();
        rest_.remove_prefix(1);
      } else if (TakeCodePoint(rest_) == 0 && !is_strict_) {  // PostgreSQL stores it as json, but cannot read that.
        throw SqlError("22P05", "unsupported Unicode escape sequence: \\u0000 cannot be converted to text");
      }
    }
  }

  void NumberOrWord() {
    const Bytes start = rest_;
    const bool has_minus = Take('-');
    if (const Bytes word = TakeWhile(IsLetter); !word.empty()) {
      if (!has_minus && (word == "true" || word == "false" || word == "null")) return;
      if (!is_strict_ && (Lower(word) == "nan" || Lower(word) == "inf" || Lower(word) == "infinity")) return;
      rest_ = start;
      Fail();
    }
    if (!Take('0')) Digits();
    if (Take('.')) Digits();
    if (!Take('e') && !Take('E')) return;
    if (!Take('+')) Take('-');
    Digits();
  }

  void Digits() {
    if (TakeWhile(IsDigit).empty()) Fail();
  }

  Bytes rest_;
  bool is_strict_;
  size_t levels_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void RequireValid(Bytes text) { ValueScanner(text, true, 0).Whole(); }

ValueKind KindOf(Bytes value) {
  while (!value.empty() && IsSpace(value[0])) value.remove_prefix(1);
  const char first = value.empty() ? '"' : value[0];
  if (first == '{') return ValueKind::kObject;
  if (first == '[') return ValueKind::kArray;
  if (first == 't' || first == 'f') return ValueKind::kBoolean;
  if (IsDigit(first) || (first == '-' && IsDigits(value.substr(1, 1)))) return ValueKind::kNumber;
  return value.substr(0, 4) == "null" ? ValueKind::kNull : ValueKind::kString;
}

Members MembersOf(Bytes value) { return ValueScanner(value, false, 1).Whole().members; }

Member TreeOf(Bytes value) { return ValueScanner(value, false, kDeepest).Whole(); }

std::string Unescaped(Bytes string) {
  string = Trim(string);
  if (string.size() < 2 || string[0] != '"') return std::string(string);
  Bytes rest = string.substr(1, string.size() - 2);
  std::string text;
  for (size_t escape = rest.find('\\'); escape != Bytes::npos; escape = rest.find('\\')) {
    text += rest.substr(0, escape);
    rest.remove_prefix(escape);
    const size_t letter = rest.size() > 1 ? kEscapeLetters.find(rest[1]) : Bytes::npos;
    if (letter == Bytes::npos) {
      unicode::AppendCharacter(text, TakeCodePoint(rest));
    } else {
      text += kEscaped[letter];
      rest.remove_prefix(2);
    }
  }
  return text.append(rest);
}

bool IsPlainString(Bytes value) { return value.size() >= 2 && value[0] == '"' && value.find('\\') == Bytes::npos; }

bool IsStringOf(Bytes value, Bytes text) {
  if (IsPlainString(value)) return value.substr(1, value.size() - 2) == text;
  return KindOf(value) == ValueKind::kString && Unescaped(value) == text;
}

std::optional<std::string> AsText(Bytes value) {
  const ValueKind kind = KindOf(value);
  if (kind == ValueKind::kNull) return std::nullopt;
  return kind == ValueKind::kString ? Unescaped(value) : std::string(Trim(value));
}

std::string StringOf(Bytes text) {
  std::string string = "\"";
  for (const char c : text) {
    if (static_cast<uint8_t>(c) >= ' ' && c != '"' && c != '\\') {
      string += c;
    } else if (const size_t letter = kEscaped.find(c); letter != Bytes::npos) {
      string.append(1, '\\').append(1, kEscapeLetters[letter]);
    } else {
      string += "\\u00" + Hex(Bytes(&c, 1));
    }
  }
  return string + '"';
}

std::optional<int32_t> IndexIn(Bytes step) {
  while (!step.empty() && IsSpace(step[0])) step.remove_prefix(1);
  if (StartsWith(step, "+") && IsDigits(step.substr(1))) step.remove_prefix(1);
  int32_t index = 0;
  const auto [end, fault] = std::from_chars(step.data(), step.data() + step.size(), index);
  return fault == std::errc() && end == step.data() + step.size() ? std::optional(index) : std::nullopt;
}

void RequireRoomFor(const std::string& text) {
  if (text.size() > kLongestText) throw SqlError("54000", "This JSON is too long: the server's limit is 256 MiB");
}

}  // namespace duckseal::postgres::json

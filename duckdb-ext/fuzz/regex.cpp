// A pattern, a newline and a text. Besides not crashing, the matcher must agree with itself.

#include "server/dialect/values/regex/regex.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "core/base/sql_error.hpp"
#include "fuzz/memory_file.hpp"
#include "server/dialect/values/regex/sql_patterns.hpp"
#include "server/dialect/values/unicode.hpp"

// The real ones need DuckDB's source. These know the classes of ASCII, and the characters of one or two bytes.
namespace duckseal::postgres::unicode {

char32_t TakeCharacter(Bytes& rest) {
  const unsigned first = Load<uint8_t>(rest);
  const unsigned second = first >= 0xC2 && first < 0xE0 && rest.size() > 1 ? Load<uint8_t>(rest, 1) : 0;
  if (first >= 0x80 && (second & 0xC0U) != 0x80U) throw SqlError("22021", "not a character");
  rest.remove_prefix(first < 0x80 ? 1 : 2);
  return first < 0x80 ? first : (first & 0x1FU) << 6U | (second & 0x3FU);
}

std::u32string Decoded(Bytes text) {
  std::u32string characters;
  while (!text.empty()) characters += TakeCharacter(text);
  return characters;
}

void AppendCharacter(std::string& out, char32_t character) {
  if (character >= 0x80) out += static_cast<char>(0xC0U | character >> 6U);
  out += static_cast<char>(character < 0x80 ? character : 0x80U | (character & 0x3FU));
}

size_t Length(Bytes text) { return Decoded(text).size(); }
bool IsDigit(char32_t c) { return c < 0x80 && std::isdigit(static_cast<int>(c)) != 0; }
bool IsAlpha(char32_t c) { return c >= 0x80 || std::isalpha(static_cast<int>(c)) != 0; }
bool IsAlnum(char32_t c) { return IsDigit(c) || IsAlpha(c); }
bool IsUpper(char32_t c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char32_t c) { return c >= 'a' && c <= 'z'; }
bool IsSpace(char32_t c) { return c == ' ' || c == '\n'; }
bool IsPrint(char32_t c) { return c >= ' '; }
bool IsGraph(char32_t c) { return c > ' '; }
bool IsPunct(char32_t c) { return IsGraph(c) && !IsAlnum(c); }
char32_t ToUpper(char32_t c) { return IsLower(c) ? c - 'a' + 'A' : c; }
char32_t ToLower(char32_t c) { return IsUpper(c) ? c - 'A' + 'a' : c; }

}  // namespace duckseal::postgres::unicode

namespace {

using namespace duckseal::postgres;  // NOLINT(google-build-using-namespace)
using duckseal::Bytes;

void Require(bool condition) {
  if (!condition) std::abort();
}

void CheckMatches(Bytes pattern, Bytes text) {
  regex::Regex compiled(pattern, {});
  const bool is_found = compiled.IsFoundIn(text);
  std::optional<regex::TextSpan> last;
  compiled.Search(text);
  while (const std::optional<regex::TextSpan> match = compiled.NextMatch()) {
    Require(match->begin <= match->end && match->end <= text.size());
    Require(!last || (match->begin > last->begin && match->begin >= last->end));
    for (size_t number = 1; number <= compiled.GroupCount(); number++) {
      const std::optional<regex::TextSpan> group = compiled.Group(number);
      Require(!group || (match->begin <= group->begin && group->begin <= group->end && group->end <= match->end));
    }
    last = match;
  }
  Require(is_found == last.has_value());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input = duckseal::fuzz::Input(data, size);
  const Bytes pattern = input.substr(0, input.find('\n'));
  const Bytes text = input.substr(std::min(pattern.size() + 1, size));
  // Some patterns rightly take long. A loop that a cancel cannot stop shows as a timeout.
  const CancellationScope scope([checks = 0]() mutable { return ++checks > 2; });
  try {
    unicode::Decoded(input);
    CheckMatches(pattern, text);
    regex::WithBackslashAsEscape(pattern, "#");
    CheckMatches(regex::RegexForSimilar(pattern, "#"), text);
  } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  } catch (const WorkCancelled&) {       // NOLINT(bugprone-empty-catch)
  }
  return 0;
}

#include "server/dialect/values/unicode.hpp"

#include <algorithm>
#include <array>
#include <utf8proc.hpp>

#include "core/base/sql_error.hpp"

namespace duckseal::postgres::unicode {
namespace {

using namespace duckdb;  // NOLINT(google-build-using-namespace): DuckDB has put utf8proc there.

constexpr char32_t kSharpS = 0xDF;

const utf8proc_property_t& PropertiesOf(char32_t character) {
  return *utf8proc_get_property(static_cast<int32_t>(character));
}

bool IsIn(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const int category = PropertiesOf(character).category;
  return category >= first && category <= last;
}

bool IsOf(char32_t character, utf8proc_category_t category) { return IsIn(character, category, category); }

bool IsWithin(char32_t character, char32_t first, char32_t last) { return character >= first && character <= last; }

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// Marks that stand for vowels count as letters, and accents do not. utf8proc lacks that property, so this goes by
/// where a mark is placed.
bool IsVowelMark(char32_t character) {
  constexpr int kFirstPoint = 10;
  constexpr int kLastPoint = 132;
  constexpr std::array kToneMarks = {107, 122};
  const bool is_selector = IsWithin(character, 0xFE00, 0xFE0F) || character >= 0xE0100 || character == 0x34F;
  if (!IsIn(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MC) || is_selector) return false;
  const int place = PropertiesOf(character).combining_class;
  if (std::find(kToneMarks.begin(), kToneMarks.end(), place) != kToneMarks.end()) return false;
  return place == 0 || (place >= kFirstPoint && place <= kLastPoint) || character == 0x345;
}

/// Letters in circles and squares, which are symbols by their category.
bool IsEnclosedCapital(char32_t character) {
  return IsWithin(character, 0x1F130, 0x1F149) || IsWithin(character, 0x1F150, 0x1F169) ||
         IsWithin(character, 0x1F170, 0x1F189);
}

}  // namespace

char32_t TakeCharacter(Bytes& rest) {
  int32_t character = 0;
  const auto size = utf8proc_iterate(Unsigned(rest.data()), static_cast<utf8proc_ssize_t>(rest.size()), &character);
  if (size <= 0) throw SqlError("22021", "invalid byte sequence for encoding \"UTF8\"");
  rest.remove_prefix(size);
  return character;
}

std::u32string Decoded(Bytes text) {
  std::u32string characters;
  while (!text.empty()) characters += TakeCharacter(text);
  return characters;
}

bool IsCharacter(char32_t number) { return number <= kLastCharacter && !IsWithin(number, 0xD800, 0xDFFF); }

void AppendCharacter(std::string& out, char32_t character) {
  std::array<char, 4> bytes{};
  out.append(bytes.data(), utf8proc_encode_char(static_cast<int32_t>(character), Unsigned(bytes.data())));
}

std::string Encoded(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) AppendCharacter(text, character);
  return text;
}

size_t Length(Bytes text) { return text.size() - std::count_if(text.begin(), text.end(), IsContinuation); }

size_t SizeOfFirst(Bytes text, size_t count) {
  for (size_t size = 0; size < text.size(); size++) {
    if (!IsContinuation(text[size]) && count-- == 0) return size;
  }
  return text.size();
}

bool IsDigit(char32_t character) { return IsWithin(character, '0', '9'); }

bool IsAlpha(char32_t character) {
  if (IsDigit(character)) return false;
  return IsIn(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         IsIn(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NL) || IsVowelMark(character) || IsUpper(character) ||
         IsLower(character);
}

bool IsAlnum(char32_t character) { return IsDigit(character) || IsAlpha(character); }

bool IsUpper(char32_t character) {
  return IsOf(character, UTF8PROC_CATEGORY_LU) || ToLower(character) != character || IsEnclosedCapital(character);
}

bool IsLower(char32_t character) {
  const int form = PropertiesOf(character).decomp_type;
  const bool is_raised_or_lowered = form == UTF8PROC_DECOMP_TYPE_SUPER || form == UTF8PROC_DECOMP_TYPE_SUB;
  return IsOf(character, UTF8PROC_CATEGORY_LL) || ToUpper(character) != character ||
         (is_raised_or_lowered && (IsOf(character, UTF8PROC_CATEGORY_LM) || character <= 0xFF) &&
          !IsOf(character, UTF8PROC_CATEGORY_NO));
}

bool IsSpace(char32_t character) {
  return IsWithin(character, '\t', '\r') || (IsIn(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP) &&
                                             PropertiesOf(character).decomp_type != UTF8PROC_DECOMP_TYPE_NOBREAK);
}

bool IsControl(char32_t character) { return IsIn(character, UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_CC); }

bool IsPrint(char32_t character) {
  return IsCharacter(character) && !IsOf(character, UTF8PROC_CATEGORY_CN) && !IsControl(character);
}

bool IsGraph(char32_t character) { return IsPrint(character) && !IsSpace(character); }

bool IsPunct(char32_t character) { return IsGraph(character) && !IsAlnum(character); }

char32_t ToUpper(char32_t character) {
  return character == kSharpS ? character : utf8proc_toupper(static_cast<int32_t>(character));
}

char32_t ToLower(char32_t character) { return utf8proc_tolower(static_cast<int32_t>(character)); }

}  // namespace duckseal::postgres::unicode

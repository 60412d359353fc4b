#include "server/dialect/values/regex/character_set.hpp"

#include <algorithm>
#include <array>

#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::regex {
namespace {

/// No later character has a case.
constexpr char32_t kLastWithCase = 0x1FFFF;

struct NamedClass {
  std::u32string_view name;
  bool (*test)(char32_t);
};

constexpr std::array<NamedClass, 14> kClasses = {{
    {U"alnum", unicode::IsAlnum},
    {U"alpha", unicode::IsAlpha},
    {U"ascii", [](char32_t c) { return c < kAsciiSize; }},
    {U"blank", [](char32_t c) { return c == ' ' || c == '\t'; }},
    {U"cntrl", [](char32_t c) { return c < ' ' || (c >= 0x7F && c <= 0x9F); }},
    {U"digit", unicode::IsDigit},
    {U"graph", unicode::IsGraph},
    {U"lower", unicode::IsLower},
    {U"print", unicode::IsPrint},
    {U"punct", unicode::IsPunct},
    {U"space", unicode::IsSpace},
    {U"upper", unicode::IsUpper},
    {U"word", IsWordCharacter},
    {U"xdigit", [](char32_t c) { return unicode::IsDigit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }},
}};

}  // namespace

bool IsWordCharacter(char32_t character) { return character == '_' || unicode::IsAlnum(character); }

void CharacterSet::AddAsItIs(char32_t first, char32_t last) {
  for (char32_t character = first; character <= last && character < kAsciiSize; character++) ascii_.set(character);
  if (last >= kAsciiSize) ranges_.emplace_back(first, last);
}

void CharacterSet::Add(char32_t character) {
  if (!ignores_case_) return AddAsItIs(character, character);
  for (const char32_t form : {unicode::ToLower(character), unicode::ToUpper(character)}) AddAsItIs(form, form);
}

void CharacterSet::AddRange(char32_t first, char32_t last) {
  AddAsItIs(first, last);
  for (char32_t character = first; ignores_case_ && character <= std::min(last, kLastWithCase); character++) {
    NoteWork(1);
    for (const char32_t form : {unicode::ToLower(character), unicode::ToUpper(character)}) {
      if (form < first || form > last) AddAsItIs(form, form);
    }
  }
}

bool CharacterSet::AddClass(std::u32string_view name, bool is_negated) {
  if (ignores_case_ && (name == U"lower" || name == U"upper")) name = U"alpha";
  const auto* const found =
      std::find_if(kClasses.begin(), kClasses.end(), [&](const NamedClass& each) { return each.name == name; });
  if (found == kClasses.end()) return false;
  for (char32_t character = 0; character < kAsciiSize; character++) {
    if (found->test(character) != is_negated) ascii_.set(character);
  }
  classes_.emplace_back(found->test, !is_negated);
  return true;
}

bool CharacterSet::Has(char32_t character) const {
  if (character < kAsciiSize) return ascii_[character] != is_negated_;
  NoteWork(ranges_.size() + classes_.size());
  const auto is_in_range = [&](const auto& range) { return character >= range.first && character <= range.second; };
  const auto is_in_class = [&](const auto& each) { return each.first(character) == each.second; };
  return (std::any_of(ranges_.begin(), ranges_.end(), is_in_range) ||
          std::any_of(classes_.begin(), classes_.end(), is_in_class)) != is_negated_;
}

}  // namespace duckseal::postgres::regex

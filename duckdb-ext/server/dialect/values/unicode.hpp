#pragma once

// Characters as PostgreSQL has them in a database of UTF-8 whose locale is C.UTF-8.

#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres::unicode {

constexpr char32_t kLastCharacter = 0x10FFFF;

/// Takes the first character off `rest`, which is not empty. Throws SqlError if it is not UTF-8.
char32_t TakeCharacter(Bytes& rest);
std::u32string Decoded(Bytes text);

/// Text cannot have a surrogate, or a number beyond the last character.
bool IsCharacter(char32_t number);
void AppendCharacter(std::string& out, char32_t character);
std::string Encoded(std::u32string_view characters);

// These take valid UTF-8.

size_t Length(Bytes text);
/// The bytes of the first `count` characters, or of all if there are fewer.
size_t SizeOfFirst(Bytes text, size_t count);

/// Only ASCII has digits. Those of other scripts count as letters.
bool IsDigit(char32_t character);
bool IsAlpha(char32_t character);
bool IsAlnum(char32_t character);
bool IsUpper(char32_t character);
bool IsLower(char32_t character);
/// A space that does not break a line is none.
bool IsSpace(char32_t character);
bool IsControl(char32_t character);
bool IsPrint(char32_t character);
bool IsGraph(char32_t character);
bool IsPunct(char32_t character);

/// One character for one, so `ß` stays as it is.
char32_t ToUpper(char32_t character);
char32_t ToLower(char32_t character);

}  // namespace duckseal::postgres::unicode

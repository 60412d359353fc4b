#pragma once

// PostgreSQL's string functions, where DuckDB's give another answer.

#include <optional>
#include <string>

#include "server/dialect/values/arrays.hpp"

namespace duckseal::postgres::strings {

/// Call it before a function makes a value much longer than its arguments.
void RequireRoomFor(size_t bytes);

/// What positions count.
enum class Unit : uint8_t { kCharacter, kByte };

/// Positions count from 1, and those before that are there but empty.
Bytes Substring(Unit unit, Bytes whole, int32_t start, std::optional<int32_t> count);
std::string Overlay(Unit unit, Bytes whole, Bytes part, int32_t start, std::optional<int32_t> count);
/// As `find`, but in linear time.
size_t Find(Bytes whole, Bytes part);

/// Cuts the text to `length` characters, or fills it up.
std::string Padded(Bytes text, int32_t length, Bytes fill, bool is_at_left);
Bytes WithoutPadding(Bytes text);
std::string Reversed(Bytes text);

std::string Capitals(Bytes text);
/// With the collation "C", only ASCII has letters.
std::string WithInitialCapitals(Bytes text, bool is_ascii_only);

/// A negative number counts from the end.
Bytes Field(Bytes text, Bytes separator, int32_t number);
/// Without a separator, each character is a field.
Elements Fields(Bytes text, std::optional<Bytes> separator, std::optional<Bytes> null_text);
/// Without a text for them, nulls are left out.
std::string Joined(const std::vector<std::optional<Bytes>>& fields, Bytes separator, std::optional<Bytes> null_text);

}  // namespace duckseal::postgres::strings

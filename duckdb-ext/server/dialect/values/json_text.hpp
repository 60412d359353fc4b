#pragma once

// Reads JSON in place. A value is a piece of the text, so its numbers and its spaces stay as they were written.

#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::postgres::json {

/// In jsonb's order.
enum class ValueKind : uint8_t { kNull, kString, kNumber, kBoolean, kArray, kObject };

/// Of an object, or of an array.
struct Member {  // NOLINT(misc-no-recursion): a tree has at most 1,000 levels
  /// As it was written, with its quotes. It is empty in an array.
  Bytes key;
  Bytes value;
  /// Those of the value, but only in a tree.
  std::vector<Member> members{};
};
using Members = std::vector<Member>;

/// Throws unless the text is JSON as RFC 8259 has it, of at most 1,000 levels.
void RequireValid(Bytes text);

// The rest also take what else DuckDB lets into a table: a comma before a closing bracket, and a bare NaN or Infinity,
// which counts as a string. They throw for other faults in the part that they read.

ValueKind KindOf(Bytes value);
inline bool IsContainer(Bytes value) { return KindOf(value) >= ValueKind::kArray; }
/// In their order, with keys that repeat. A scalar has none.
Members MembersOf(Bytes value);
/// The value with its members at every level.
Member TreeOf(Bytes value);
/// Takes a key or a value that `MembersOf` gave, or a whole text that is a string.
std::string Unescaped(Bytes string);
/// It has quotes, and no escape between them.
bool IsPlainString(Bytes value);
bool IsStringOf(Bytes value, Bytes text);
/// As `->>` gives it.
std::optional<std::string> AsText(Bytes value);

std::string StringOf(Bytes text);

/// A step of a path as the index of an array, if it is a whole number.
std::optional<int32_t> IndexIn(Bytes step);

/// A short text can stand for a long one, by its exponents or by its indentation.
void RequireRoomFor(const std::string& text);

}  // namespace duckseal::postgres::json

#pragma once

// The escapes that COPY's text format and E'' strings have in common.

#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

/// Escapes backslashes, control characters such as line breaks, and `delimiter`.
void AppendWithBackslashes(std::string& out, Bytes text, char delimiter);
/// Also takes a byte as octal digits, or as `x` and hex digits. Only strings have `u` and `U` for a character.
std::string WithoutBackslashes(Bytes escaped, bool has_unicode = false);

}  // namespace duckseal::postgres

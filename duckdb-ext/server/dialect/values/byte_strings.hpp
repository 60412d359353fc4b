#pragma once

// The spellings of bytea and uuid. Text that is none throws SqlError.

#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

/// Takes `\x` and hex digits, or bytes with escapes such as `\\` and `\001`.
std::string ParseBytea(Bytes text);

/// `format` is "hex", "base64" or "escape".
std::string EncodeBytes(Bytes bytes, Bytes format);
std::string DecodeBytes(Bytes text, Bytes format);

/// DuckDB allows a hyphen anywhere, and PostgreSQL only after a group of four digits.
void RequireUuidGroups(Bytes text);

}  // namespace duckseal::postgres

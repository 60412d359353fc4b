#pragma once

// The patterns of LIKE and SIMILAR TO. An escape is one character, or empty for none.

#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres::regex {

/// The same pattern of LIKE, with the backslash as its escape.
std::string WithBackslashAsEscape(Bytes pattern, Bytes escape);

/// The regular expression for a pattern of SIMILAR TO. What is between two escaped double quotes is its one group.
std::string RegexForSimilar(Bytes pattern, Bytes escape);

/// A pattern of LIKE without escapes that does the same, if the regular expression is only text and anchors.
std::optional<std::string> LikeForRegex(Bytes pattern);

}  // namespace duckseal::postgres::regex

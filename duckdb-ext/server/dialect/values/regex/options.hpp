#pragma once

#include "core/base/bytes.hpp"

namespace duckseal::postgres::regex {

/// What the letters say that a function takes as its flags, or that a pattern has at its start, as in `(?i)`.
struct RegexOptions {
  bool ignores_case = false;
  /// `.` and `[^a]` match no newline.
  bool stops_at_newline = false;
  /// `^` and `$` match beside a newline too.
  bool anchors_at_newline = false;
  /// Spaces and `#` comments in the pattern mean nothing.
  bool is_expanded = false;
  /// The pattern is plain text.
  bool is_literal = false;

  /// The flag g is the function's own matter.
  static RegexOptions OfFlags(Bytes flags);
  /// Returns whether a pattern may have that letter.
  bool Apply(char32_t letter);
};

}  // namespace duckseal::postgres::regex

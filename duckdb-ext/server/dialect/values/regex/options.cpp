#include "server/dialect/values/regex/options.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"

namespace duckseal::postgres::regex {

RegexOptions RegexOptions::OfFlags(Bytes flags) {
  RegexOptions options;
  for (const char letter : flags) {
    if (letter != 'g' && !options.Apply(static_cast<unsigned char>(letter))) {
      throw SqlError("22023", "invalid regular expression option in " + Quoted(flags) +
                                  ". The options are c, g, i, m, n, p, q, s, t, w and x");
    }
  }
  if (options.is_literal && (options.is_expanded || options.stops_at_newline || options.anchors_at_newline)) {
    throw SqlError("2201B", "invalid regular expression: the option q does not go with m, n, p, w or x");
  }
  return options;
}

bool RegexOptions::Apply(char32_t letter) {
  if (letter == 'b' || letter == 'e') {
    throw SqlError("0A000", "the regular expression options b and e are not supported. Write the usual syntax");
  }
  if (letter == 'i' || letter == 'c') {
    ignores_case = letter == 'i';
  } else if (letter == 'x' || letter == 't') {
    is_expanded = letter == 'x';
  } else if (letter == 'q') {
    is_literal = true;
  } else if (std::u32string_view(U"mnpsw").find(letter) != std::u32string_view::npos) {
    stops_at_newline = letter != 's' && letter != 'w';
    anchors_at_newline = letter != 's' && letter != 'p';
  } else {
    return false;
  }
  return true;
}

}  // namespace duckseal::postgres::regex

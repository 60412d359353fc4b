// The operators that match patterns: LIKE, ILIKE, SIMILAR TO, `~` and `~*`.

#include "server/dialect/functions/patterns.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/regex/sql_patterns.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::functions {
namespace {

/// DuckDB's optimizer knows only the LIKE that has no escape character.
bool IsWithoutEscapes(TypedCall& call) { return call.Constant(2).value_or("\\").find('\\') == std::string::npos; }

/// A character for each byte, so that a pattern of bytes can be matched as one of text.
std::string BytesAsCharacters(const ByteaValue& value) {
  constexpr char32_t kInPlaceOfZero = 0x100;
  std::string text;
  for (const unsigned char byte : value.bytes) unicode::AppendCharacter(text, byte == 0 ? kInPlaceOfZero : byte);
  return text;
}

Bytes CheckedAsAscii(Bytes text) {
  if (unicode::Length(text) == text.size()) return text;
  throw SqlError("0A000", R"(under COLLATE "C", a pattern can only be matched with ASCII. Drop the COLLATE)");
}

void AddLike(Meanings& meanings) {
  meanings.Custom("~~(text, text)", [](TypedCall& call) {
    return IsWithoutEscapes(call) ? "$1 LIKE $2" : "like_escape($1, $2, chr(92))";
  });
  // It expects this to keep most rows, and NOT (a LIKE b) to keep few, and plans joins by that.
  meanings.Custom("!~~(text, text)", [](TypedCall& call) {
    return IsWithoutEscapes(call) ? "$1 NOT LIKE $2" : "NOT like_escape($1, $2, chr(92))";
  });
  // On a column of ASCII, DuckDB would lower only the ASCII of the pattern.
  meanings.Custom("~~*(text, text)", [](TypedCall& call) {
    const std::string text = TextToMatch(call);
    return IsWithoutEscapes(call) ? text + " ILIKE lower($2)" : "ilike_escape(" + text + ", $2, chr(92))";
  });
  meanings.Native("like_escape", regex::WithBackslashAsEscape);
  for (const std::string name : {"~~", "~~*"}) {
    // `any` alone would be no better than bytea for arguments without types.
    for (const char* parameters : {"(any, text, text)", "(text, text, text)", "(bpchar, text, text)"}) {
      meanings.Sql(name + parameters, "pg." + SqlName(name) + "(given(1), pg.like_escape($2, $3))");
    }
  }

  meanings.Native("_bytes_as_characters", BytesAsCharacters);
  const std::string both = R"(pg."~~"(pg._bytes_as_characters($1), pg._bytes_as_characters($2))";
  meanings.Sql("~~(bytea, bytea)", both + ")");
  meanings.Sql("!~~(bytea, bytea)", "NOT " + both + ")");
  meanings.Sql("~~(bytea, bytea, bytea)", both + ", pg._bytes_as_characters($3))");
}

void AddSimilar(Meanings& meanings) {
  meanings.Native("similar_to_escape", regex::RegexForSimilar);
  meanings.Sql("similar_to_escape(text)", "pg.similar_to_escape($1, chr(92))");
  meanings.Sql("similar to(any, text)", R"(pg."~"(given(1), pg.similar_to_escape($2)))");
  meanings.Sql("similar to(any, text, text)", R"(pg."~"(given(1), pg.similar_to_escape($2, $3)))");
  meanings.Sql("substring(text, text, text)", "pg.substring($1, pg.similar_to_escape($2, $3))");
}

void AddSearches(Meanings& meanings) {
  // As a LIKE, a search for plain text is faster, and one for a prefix skips files.
  meanings.Custom("~(text, text)", [](TypedCall& call) -> std::string {
    const std::optional<std::string> pattern = call.Constant(2);
    const std::optional<std::string> like = pattern ? regex::LikeForRegex(*pattern) : std::nullopt;
    return like ? "$1 LIKE " + SqlString(*like) : "pg.regexp_like($1, $2)";
  });
  meanings.Sql("~*(text, text)", "pg.regexp_like($1, $2, 'i')");
  // DuckDB's own `~` would ask whether all of such a value matches, as of pg_catalog's "char".
  for (const std::string name : {"~", "~*", "!~", "!~*"}) {
    for (const char* parameters : {"(other, text)", "(json, text)"}) {
      meanings.Sql(name + parameters, "pg." + SqlName(name) + "(CAST(given(1) AS VARCHAR), $2)");
    }
  }
}

}  // namespace

bool HasCollationC(size_t number) {
  const std::string collation = Lower(typed_calls::CollationOf(number));
  return collation == "c" || collation == "posix";
}

std::string TextToMatch(const TypedCall& call) {
  for (size_t number = 1; number <= call.Count(); number++) {
    if (HasCollationC(number)) return "pg._checked_as_ascii($1)";
  }
  return "$1";
}

void AddPatterns(Meanings& meanings) {
  meanings.Native("_checked_as_ascii", CheckedAsAscii);
  AddLike(meanings);
  AddSimilar(meanings);
  AddSearches(meanings);

  // These operators see the spaces that pad a char(n), which its cast to text drops.
  for (const std::string name : {"~~", "~~*", "~", "~*"}) {
    const std::string of_padded = "pg." + SqlName(name) + "(pg._with_padding($1), $2)";
    meanings.Sql(name + "(bpchar, text)", of_padded);
    meanings.Sql("!" + name + "(bpchar, text)", "NOT " + of_padded);
    if (name != "~~") meanings.Sql("!" + name + "(text, text)", "NOT pg." + SqlName(name) + "($1, $2)");
  }
}

}  // namespace duckseal::postgres::functions

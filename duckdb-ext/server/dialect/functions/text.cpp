// Functions that measure, cut and change text. DuckDB's own are used wherever they give the same answer.

#include "core/base/text.hpp"

#include <array>
#include <charconv>

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/functions/patterns.hpp"
#include "server/dialect/values/strings.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::functions {
namespace {

using strings::Unit;
using MaybeText = std::optional<Bytes>;

/// DuckDB counts a start below 1 from the end, and a negative length backwards.
std::string Substring(TypedCall& call) {
  const auto is_at_least = [&](size_t number, uint64_t least) {
    const std::optional<uint64_t> value = ParseUnsigned(call.Constant(number).value_or(""));
    return value && *value >= least;
  };
  const bool is_alike = is_at_least(2, 1) && (call.Count() == 2 || is_at_least(3, 0));
  return std::string(is_alike ? "substring" : "pg._substring") + (call.Count() == 2 ? "($1, $2)" : "($1, $2, $3)");
}

Bytes CutToName(Bytes text) {
  constexpr size_t kLongestName = 63;
  if (text.size() <= kLongestName) return text;
  return text.substr(0, unicode::SizeOfFirst(text, unicode::Length(text.substr(0, kLongestName + 1)) - 1));
}

void AddParts(Meanings& meanings) {
  for (const std::string name : {"substring", "substr"}) {
    meanings.Custom(name + "(text, int4)", Substring);
    meanings.Custom(name + "(text, int4, int4)", Substring);
  }
  meanings.Native("_substring",
                  [](Bytes text, int32_t start) { return strings::Substring(Unit::kCharacter, text, start, {}); });
  meanings.Native("_substring", [](Bytes text, int32_t start, int32_t count) {
    return strings::Substring(Unit::kCharacter, text, start, count);
  });
  meanings.Native("overlay", [](Bytes text, Bytes part, int32_t start) {
    return strings::Overlay(Unit::kCharacter, text, part, start, {});
  });
  meanings.Native("overlay", [](Bytes text, Bytes part, int32_t start, int32_t count) {
    return strings::Overlay(Unit::kCharacter, text, part, start, count);
  });
  for (const std::string name : {"left", "right", "repeat"}) meanings.Sql(name + "(text, int4)", name + "($1, $2)");
  meanings.Sql("fit varchar(text, int4)", "left($1, $2)");
  meanings.Native("fit name", CutToName);

  for (const std::string name : {"btrim", "ltrim", "rtrim"}) {
    const std::string duckdbs = name == "btrim" ? "\"trim\"" : name;
    meanings.Sql(name + "(text)", duckdbs + "($1, ' ')");  // By itself, it would take all of Unicode's spaces.
    meanings.Sql(name + "(text, text)", duckdbs + "($1, $2)");
  }
  meanings.Otherwise("btrim", [](TypedCall& call) {
    if (call.Count() > 2) return call.AsDuckDbs();
    return std::string(call.Count() == 1 ? "\"trim\"(given(1))" : "\"trim\"(given(1), given(2))");
  });
}

void AddMeasures(Meanings& meanings) {
  for (const std::string name : {"length", "char_length", "character_length"}) {
    meanings.Sql(name + "(text)", "CAST(length($1) AS INTEGER)");
  }
  meanings.Sql("octet_length(text)", "CAST(strlen($1) AS INTEGER)");
  meanings.Sql("bit_length(text)", "CAST(bit_length($1) AS INTEGER)");
  for (const std::string name : {"strpos", "position"}) {
    meanings.Sql(name + "(text, text)", "CAST(strpos($1, $2) AS INTEGER)");
  }
  for (const std::string name : {"starts_with", "^@"}) meanings.Sql(name + "(text, text)", "starts_with($1, $2)");
}

void AddLetters(Meanings& meanings) {
  for (const auto& [name, sql] : {std::pair{"lower", "lower($1)"}, std::pair{"upper", "pg._upper($1)"},
                                  std::pair{"initcap", "pg._initcap($1)"}}) {
    meanings.Custom(std::string(name) + "(text)", [usual = std::string(sql)](TypedCall& call) {
      return HasCollationC(1) ? "pg." + SqlName(call.Name() + " collate c") + "($1)" : usual;
    });
  }
  meanings.Native("_upper", strings::Capitals);  // DuckDB's has a capital for ß.
  meanings.Native("_initcap", [](Bytes text) { return strings::WithInitialCapitals(text, false); });
  meanings.Native("lower collate c", Lower);
  meanings.Native("upper collate c", Upper);
  meanings.Native("initcap collate c", [](Bytes text) { return strings::WithInitialCapitals(text, true); });
  meanings.Sql("normalize(text)", "nfc_normalize($1)");
  meanings.Sql("is normalized(text)", "nfc_normalize($1) = $1");
}

std::string Character(int32_t number) {
  if (number == 0) throw SqlError("54000", "null character not permitted");
  if (number < 0) throw SqlError("22023", "character number must be positive");
  if (!unicode::IsCharacter(number)) throw SqlError("54000", "requested character not valid for encoding");
  return unicode::Encoded(std::u32string(1, number));
}

std::string HexDigits(uint64_t number) {
  std::array<char, 2 * sizeof number> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

void AddChanges(Meanings& meanings) {
  for (const std::string name : {"lpad", "rpad"}) {
    meanings.Sql(name + "(text, int4)", "pg." + name + "($1, $2, ' ')");
    meanings.Native(name, [is_at_left = name == "lpad"](Bytes text, int32_t length, Bytes fill) {
      return strings::Padded(text, length, fill, is_at_left);
    });
  }
  for (const std::string name : {"replace", "translate"}) {
    meanings.Sql(name + "(text, text, text)", name + "($1, $2, $3)");
  }
  meanings.Native("reverse", strings::Reversed);  // DuckDB's keeps an accent behind its letter.
  meanings.Sql("ascii(text)", "ascii($1)");
  meanings.Native("chr", Character);
  meanings.Sql("to_hex(int2)", "pg.to_hex(CAST($1 AS INTEGER))");
  meanings.Native("to_hex", [](int32_t number) { return HexDigits(static_cast<uint32_t>(number)); });
  meanings.Native("to_hex", [](int64_t number) { return HexDigits(number); });
}

void AddFields(Meanings& meanings) {
  meanings.Native("split_part", strings::Field);
  meanings.Native("string_to_array", strings::Fields);
  meanings.Native("string_to_array",
                  [](Bytes text, MaybeText separator) { return strings::Fields(text, separator, {}); });
  meanings.Sql("string_to_table(text, text)", "pg.string_to_array($1, $2)");
  meanings.Sql("string_to_table(text, text, text)", "pg.string_to_array($1, $2, $3)");
  meanings.GivesRows("string_to_table");
}

}  // namespace

void AddText(Meanings& meanings) {
  AddParts(meanings);
  AddMeasures(meanings);
  AddLetters(meanings);
  AddChanges(meanings);
  AddFields(meanings);
}

}  // namespace duckseal::postgres::functions

#include "server/dialect/values/quoting.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/strings.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres {
namespace {

/// Those that `pg_get_keywords()` does not call unreserved.
constexpr Bytes kKeywords =
    " all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case "
    "cast char character check coalesce collate collation column concurrently constraint create cross current_catalog "
    "current_date current_role current_schema current_time current_timestamp current_user dec decimal default "
    "deferrable desc distinct do else end except exists extract false fetch float for foreign freeze from full grant "
    "greatest group grouping having ilike in initially inner inout int integer intersect interval into is isnull join "
    "lateral leading least left like limit localtime localtimestamp national natural nchar none normalize not notnull "
    "null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary real "
    "references returning right row select session_user setof similar smallint some substring symmetric table "
    "tablesample then time timestamp to trailing treat trim true union unique user using values varchar variadic "
    "verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse "
    "xmlpi xmlroot xmlserialize xmltable ";

bool Take(Bytes& rest, char wanted) {
  const bool is_next = !rest.empty() && rest[0] == wanted;
  if (is_next) rest.remove_prefix(1);
  return is_next;
}

/// Empty if no name follows.
std::string TakeName(Bytes& rest) {
  std::string name;
  if (Take(rest, '"')) {
    for (; !rest.empty(); rest.remove_prefix(1)) {
      if (Take(rest, '"') && !StartsWith(rest, "\"")) return name;
      name += rest[0];
    }
    return "";
  }
  for (; !rest.empty(); rest.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    const bool may_begin = byte == '_' || byte > 0x7F || unicode::IsAlpha(byte);
    if (!may_begin && (name.empty() || !(IsDigit(rest[0]) || byte == '$'))) break;
    name += rest[0];
  }
  return Lower(name);
}

/// Reads what follows each `%`: `[n$][-][width]type`, where a width is digits, `*` or `*n$`.
class Formatter {
 public:
  Formatter(Bytes layout, const std::vector<std::optional<Bytes>>& arguments) : rest_(layout), arguments_(arguments) {}

  std::string Run() {
    std::string out;
    while (!rest_.empty()) {
      if (Take(rest_, '%') && !StartsWith(rest_, "%")) {
        out += Conversion();
        strings::RequireRoomFor(out.size());
      } else {
        out += rest_[0];
        rest_.remove_prefix(1);
      }
    }
    return out;
  }

 private:
  static int32_t Number(Bytes digits) {
    if (!IsDigits(digits)) throw SqlError("22P02", "invalid input syntax for type integer: " + Quoted(digits));
    const uint64_t number = ParseUnsigned(digits).value_or(UINT64_MAX);
    if (number > INT32_MAX) throw SqlError("22003", "number is out of range");
    return static_cast<int32_t>(number);
  }

  Bytes NextDigits() const { return rest_.substr(0, rest_.find_first_not_of("0123456789")); }

  std::optional<size_t> TakePosition() {
    const Bytes digits = NextDigits();
    if (digits.empty() || !StartsWith(rest_.substr(digits.size()), "$")) return std::nullopt;
    rest_.remove_prefix(digits.size() + 1);
    return Number(digits);
  }

  std::optional<Bytes> Argument(std::optional<size_t> position) {
    last_ = position.value_or(last_ + 1);
    if (last_ == 0) throw SqlError("22023", "format specifies argument 0, but arguments are numbered from 1");
    if (last_ > arguments_.size()) throw SqlError("22023", "too few arguments for format()");
    return arguments_[last_ - 1];
  }

  std::string Conversion() {
    const std::optional<size_t> position = TakePosition();
    bool is_at_left = false;
    while (Take(rest_, '-')) is_at_left = true;
    int32_t width = 0;
    if (Take(rest_, '*')) {
      Bytes given = Trim(Argument(TakePosition()).value_or("0"));
      is_at_left = Take(given, '-') || is_at_left;
      width = Number(given);
    } else if (const Bytes digits = NextDigits(); !digits.empty()) {
      width = Number(digits);
      rest_.remove_prefix(digits.size());
    }
    std::string text = Converted(position);
    return unicode::Length(text) >= static_cast<size_t>(width) ? text : strings::Padded(text, width, " ", !is_at_left);
  }

  std::string Converted(std::optional<size_t> position) {
    if (Take(rest_, 's')) return std::string(Argument(position).value_or(""));
    if (Take(rest_, 'L')) return QuoteNullable(Argument(position));
    if (!Take(rest_, 'I')) throw SqlError("22023", "format() knows %s, %I and %L. For a single % write %%");
    const std::optional<Bytes> name = Argument(position);
    if (!name) throw SqlError("22004", "null values cannot be formatted as an SQL identifier");
    return QuoteIdent(*name);
  }

  Bytes rest_;
  const std::vector<std::optional<Bytes>>& arguments_;
  size_t last_ = 0;
};

}  // namespace

std::string QuoteIdent(Bytes name) {
  const bool is_plain = !name.empty() && !IsDigit(name[0]) &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == Bytes::npos &&
                        strings::Find(kKeywords, " " + std::string(name) + " ") == Bytes::npos;
  return is_plain ? std::string(name) : SqlName(name);
}

std::string QuoteNullable(std::optional<Bytes> text) {
  if (!text) return "NULL";
  std::string quoted = text->find('\\') == Bytes::npos ? "'" : "E'";
  for (const char c : *text) quoted.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return quoted + "'";
}

Elements ParseIdent(Bytes text, bool is_strict) {
  const auto invalid = [&] { return SqlError("22023", "string is not a valid identifier: " + Quoted(text)); };
  Elements names;
  Bytes rest = text;
  do {
    rest = Trim(rest);
    std::string name = TakeName(rest);
    if (name.empty()) throw invalid();
    names.emplace_back(std::move(name));
    rest = Trim(rest);
  } while (Take(rest, '.'));
  if (is_strict && !rest.empty()) throw invalid();
  return names;
}

std::string Format(Bytes layout, const std::vector<std::optional<Bytes>>& arguments) {
  return Formatter(layout, arguments).Run();
}

}  // namespace duckseal::postgres

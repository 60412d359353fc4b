#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/syntax/operands.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

using Kind = Tokens::Kind;

/// The commas between the arguments of the call whose bracket opens at `open`, and its closing bracket.
std::vector<size_t> ArgumentEnds(const Tokens& tokens, size_t open) {
  std::vector<size_t> ends;
  const size_t closing = tokens.Partner(open);
  for (size_t at = open + 1; closing != Tokens::kNowhere && at <= closing; at++) {
    if (at == closing || tokens.Is(at, ",")) ends.push_back(at);
    if (tokens.IsAny(at, {"(", "[", "{"})) at = tokens.Partner(at);
  }
  return ends;
}

bool EndsFromClause(const Tokens& tokens, size_t at) {
  return at >= tokens.Size() || tokens.IsAny(at, {")", "from", "select", "where", "group", "having", "window", "order",
                                                  "limit", "union", "intersect", "except", "returning"});
}

}  // namespace

void CurrentSetting(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "current_setting") || !tokens.Is(at + 1, "(") || tokens.Is(at - 1, ".")) return;
  if (tokens.KindAt(at + 2) == Kind::kString && tokens.Is(at + 3, ")")) {
    const std::string name = Lower(tokens.String(at + 2));
    if (!Settings::CouldHave(name)) return;
  }
  pass.edits.Replace(at, "_pg_current_setting");
}

void FunctionSynonyms(Pass& pass, size_t at) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"every", "bool_and"},
      {"json_build_array", "json_array"},
      {"jsonb_build_array", "json_array"},
      {"json_build_object", "json_object"},
      {"jsonb_build_object", "json_object"},
  };
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at + 1, "(")) return;
  if (const auto found = kSynonyms.find(tokens.Name(at)); found != kSynonyms.end())
    pass.edits.Replace(at, found->second);
}

void FormatCalls(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "format") || !tokens.Is(at + 1, "(") || !tokens.Is(at + 3, ",")) return;
  std::string pattern = tokens.String(at + 2);
  if (pattern.find('%') == std::string::npos || pattern.find("{}") != std::string::npos ||
      pattern.find("{:") != std::string::npos)
    return;
  std::vector<const char*> converters;
  for (size_t i = pattern.find('%'); i != std::string::npos; i = pattern.find('%', i + 1)) {
    i = std::min(pattern.find_first_not_of("-0123456789", i + 1), pattern.size());
    const char letter = pattern[i];
    if (letter == '%') continue;
    if (letter != 's' && letter != 'I' && letter != 'L') {
      throw SqlError("0A000", "format takes %s, %I and %L, with a width but no position. Use printf");
    }
    converters.push_back(letter == 's' ? " concat(" : letter == 'I' ? " quote_ident(" : " quote_nullable(");
    pattern[i] = 's';
  }
  const std::vector<size_t> ends = ArgumentEnds(tokens, at + 1);
  if (converters.size() >= ends.size()) throw SqlError("22023", "too few arguments for format()");
  pass.edits.Replace(at, at + 3, "printf(" + SqlString(pattern));
  for (size_t i = 0; i < converters.size(); i++) {
    pass.edits.Append(ends[i], converters[i]);
    pass.edits.Prepend(ends[i + 1], ")");
  }
}

void DateParsers(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.IsAny(at, {"to_date", "to_timestamp"}) || !tokens.Is(at + 1, "(")) return;
  const std::vector<size_t> ends = ArgumentEnds(tokens, at + 1);
  if (ends.size() != 2 || tokens.IsAny(at - 1, {".", "macro", "function"})) return;
  pass.edits.Replace(at, "CAST(strptime");
  pass.edits.Append(ends[0], " _pg_strptime_format(");
  pass.edits.Append(ends[1], tokens.Is(at, "to_date") ? ") AS DATE)" : ") AS TIMESTAMPTZ)");
}

void ScalarsInFrom(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "from") || tokens.Is(at - 1, "distinct")) return;
  for (size_t item = at + 1; !EndsFromClause(tokens, item); item++) {
    if (tokens.IsAny(item, {"(", "[", "{"})) item = tokens.Partner(item);
    const bool returns_array =
        tokens.IsAny(item, {"string_to_array", "regexp_split_to_array", "current_schemas", "parse_ident"});
    if (!returns_array || !tokens.IsAny(item - 1, {"from", ",", "join"}) || !tokens.Is(item + 1, "(")) continue;
    const size_t closing = tokens.Partner(item + 1);
    const size_t alias = closing + (tokens.Is(closing + 1, "as") ? 2 : 1);
    if (!tokens.IsName(alias) || EndsFromClause(tokens, alias)) continue;
    pass.edits.Prepend(item, "(SELECT ");
    pass.edits.Append(closing, " AS " + std::string(tokens.Text(alias)) + ")");
  }
}

void UnnestOfSeveral(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "unnest") || !tokens.Is(at + 1, "(")) return;
  const std::vector<size_t> ends = ArgumentEnds(tokens, at + 1);
  // DuckDB's own further arguments have names.
  if (ends.size() < 2 || tokens.IsAny(ends[0] + 2, {":", "=>", "="})) return;
  const bool is_numbered = tokens.Is(ends.back() + 1, "with") && tokens.Is(ends.back() + 2, "ordinality");
  pass.edits.Replace(at, is_numbered ? "_pg_unnest_numbered" : "_pg_unnest");
  if (is_numbered) pass.edits.Replace(ends.back() + 1, ends.back() + 3, "");
}

void Percentiles(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "percentile_cont") || !tokens.Is(at + 1, "(")) return;
  const size_t open = tokens.Partner(at + 1) + 3;
  if (!tokens.Is(open - 2, "within") || !tokens.Is(open + 2, "by") || tokens.Partner(open) == Tokens::kNowhere) return;
  size_t last = tokens.Partner(open) - 1;
  if (tokens.Is(last - 1, "nulls")) last -= 2;
  if (tokens.IsAny(last, {"asc", "desc"})) last--;
  pass.edits.Append(open + 2, " (");
  pass.edits.Append(last, ") * 1e0");
}

}  // namespace duckseal::postgres::rules

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/syntax/operand_bounds.hpp"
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
  };
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at + 1, "(")) return;
  if (const auto found = kSynonyms.find(tokens.Name(at)); found != kSynonyms.end())
    pass.edits.Replace(at, found->second);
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

}  // namespace duckseal::postgres::rules

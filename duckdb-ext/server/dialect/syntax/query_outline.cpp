#include "server/dialect/syntax/query_outline.hpp"

#include <algorithm>

namespace duckseal::postgres {
namespace {

bool IsSetOperator(const Tokens& tokens, size_t at) { return tokens.IsAny(at, {"union", "intersect", "except"}); }

}  // namespace

size_t FindKeyword(const Tokens& tokens, size_t at, std::initializer_list<std::string_view> words) {
  for (; at < tokens.Size() && !tokens.IsAny(at, {")", "]", "}"}); at++) {
    const bool is_other_word = tokens.IsAny(at - 1, {"as", ".", "distinct"}) ||
                               (tokens.Is(at - 1, "*") && tokens.Is(at, "except")) || tokens.Is(at - 1, "within");
    if (tokens.IsAny(at, words) && !is_other_word) return at;
    if (tokens.IsAny(at, {"(", "[", "{"})) at = tokens.Partner(at);
  }
  return std::min(at, tokens.Size());
}

bool IsBranch(const Tokens& tokens, size_t at) {
  const auto is_beside_operator = [&](size_t first, size_t after) {
    const size_t before = first - (tokens.IsAny(first - 1, {"all", "distinct"}) ? 2 : 1);
    return IsSetOperator(tokens, before) || IsSetOperator(tokens, after);
  };
  if (is_beside_operator(at, FindKeyword(tokens, at, {"union", "intersect", "except"}))) return true;
  // A subquery in FROM or in an expression can stand before UNION too.
  const bool begins_query = at == 1 || tokens.IsAny(at - 2, {"(", ")", "union", "intersect", "except"}) ||
                            (tokens.IsAny(at - 2, {"all", "distinct"}) && IsSetOperator(tokens, at - 3));
  return tokens.Is(at - 1, "(") && begins_query && is_beside_operator(at - 1, tokens.Partner(at - 1) + 1);
}

bool IsGrouped(const Tokens& tokens, size_t at) {
  return tokens.Is(FindKeyword(tokens, at, {"group", "union", "intersect", "except"}), "group");
}

bool IsReservedOnlyByDuckDb(const Tokens& tokens, size_t at) {
  return tokens.IsAny(at, {"at", "anti", "asof", "by", "describe", "glob", "lambda", "pivot", "positional", "qualify",
                           "semi", "show", "summarize", "unpack", "unpivot"});
}

bool UnitesByName(const Tokens& tokens) {
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (tokens.IsAny(at, {"union", "all", "distinct"}) && tokens.Is(at + 1, "by") && tokens.Is(at + 2, "name"))
      return true;
  }
  return false;
}

std::set<std::string> AliasesOfOneColumn(const Tokens& tokens, const Vocabulary& vocabulary) {
  std::set<std::string> aliases;
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (!tokens.Is(at + 1, "(") || !tokens.IsAny(at - 1, {"from", "join", "lateral", ","})) continue;
    const auto function = vocabulary.giving_rows.find(tokens.Name(at));
    if (function == vocabulary.giving_rows.end() && !tokens.Is(at, "unnest")) continue;
    const size_t columns = function == vocabulary.giving_rows.end() ? 0 : function->second.size();
    const size_t after = tokens.Partner(at + 1) + 1;
    const size_t alias = tokens.Is(after, "as") ? after + 1 : after;
    const bool names_one = tokens.Is(alias + 1, "(") && tokens.Is(alias + 3, ")");
    if (tokens.Is(after, "with") || !(columns == 1 || (columns == 0 && names_one))) continue;
    aliases.insert(tokens.Name(alias > after || IsBareAlias(tokens, alias) ? alias : at));
  }
  return aliases;
}

bool IsBareAlias(const Tokens& tokens, size_t at) {
  return tokens.IsName(at) &&
         !tokens.IsAny(at, {"anti",    "asof",      "cross",  "except", "fetch",     "for",         "from",
                            "full",    "group",     "having", "inner",  "intersect", "join",        "left",
                            "limit",   "natural",   "offset", "on",     "order",     "pivot",       "positional",
                            "qualify", "returning", "right",  "select", "semi",      "tablesample", "union",
                            "unpivot", "using",     "where",  "window", "with"});
}

}  // namespace duckseal::postgres

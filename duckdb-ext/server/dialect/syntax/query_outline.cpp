#include "server/dialect/syntax/query_outline.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "server/dialect/syntax/terms.hpp"

namespace duckseal::postgres {
namespace {

using Names = std::vector<std::string>;

bool IsSetOperator(const Tokens& tokens, size_t at) { return tokens.IsAny(at, {"union", "intersect", "except"}); }

size_t EndOfFrom(const Tokens& tokens, size_t at) {
  return FindKeyword(tokens, at,
                     {"where", "group", "having", "window", "qualify", "order", "limit", "offset", "fetch", "union",
                      "intersect", "except", "returning", ";"});
}

/// Of the item of FROM whose last token this is, as it was written. Empty if it has none.
std::string NameOfItemEndingAt(const Tokens& tokens, size_t last) {
  if (tokens.Is(last, ")")) last = tokens.Partner(last) - 1;
  const bool is_name = tokens.IsName(last) && !tokens.IsAny(last, {"from", "join", "lateral"});
  return is_name ? std::string(tokens.Text(last)) : "";
}

struct UsingJoin {
  /// The items that are known to have the columns.
  Names items;
  Names columns;
};

/// The joins at the beginning of FROM, for as long as they have USING. `at` is left after them.
std::vector<UsingJoin> LeadingUsingJoins(const Tokens& tokens, size_t& at, size_t end) {
  std::vector<UsingJoin> joins;
  while (true) {
    const size_t join = FindKeyword(tokens, at, {"join", ",", "natural", "semi", "anti", "tablesample", "select"});
    if (join >= end || !tokens.Is(join, "join")) return joins;
    const size_t word = FindKeyword(tokens, join + 1, {"using", "on", "join", ",", "tablesample", "select"});
    if (word >= end || !tokens.Is(word, "using") || !tokens.Is(word + 1, "(")) return joins;
    UsingJoin next{{NameOfItemEndingAt(tokens, word - 1)}, {}};
    at = std::min(tokens.Partner(word + 1), end) + 1;
    for (size_t column = word + 2; column < at - 1; column += 2) next.columns.push_back(tokens.Name(column));
    size_t left = join - 1;
    while (tokens.IsAny(left, {"inner", "outer", "left", "right", "full", "asof"})) left--;
    if (joins.empty()) next.items.push_back(NameOfItemEndingAt(tokens, left));
    if (!joins.empty() && joins.back().columns == next.columns) {
      joins.back().items.push_back(next.items[0]);
    } else {
      joins.push_back(std::move(next));
    }
  }
}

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

JoinColumns JoinColumnsOf(const Tokens& tokens, size_t at) {
  const size_t end = EndOfFrom(tokens, at);
  size_t after = FindKeyword(tokens, at, {"from", "union", "intersect", "except"});
  if (after >= end) return {};
  const std::vector<UsingJoin> joins = LeadingUsingJoins(tokens, after, end);
  // A name alone leaves out the columns of all items that have it, which is right only for the last join of all.
  const bool is_known = joins.size() == 1 ? FindKeyword(tokens, after, {"using", "natural", "select"}) >= end
                                          : joins.size() == 2 && after == end;
  const auto is_unnamed = [](const std::string& item) { return item.empty(); };
  if (!is_known || std::any_of(joins[0].items.begin(), joins[0].items.end(), is_unnamed)) return {};

  const Names last_columns = joins.size() == 2 ? joins[1].columns : Names();
  Names first;
  for (const std::string& column : last_columns) first.push_back(SqlName(column));
  Names left_out = first;
  // After GROUP BY, the sides' own columns are out of reach.
  const bool is_grouped = tokens.Is(FindKeyword(tokens, after, {"group", "union", "intersect", "except"}), "group");
  JoinColumns result;
  for (const std::string& column : joins[0].columns) {
    if (std::find(last_columns.begin(), last_columns.end(), column) != last_columns.end()) continue;
    Terms sides = {SqlName(column)};
    for (const std::string& item : joins[0].items)
      sides.emplace_back(left_out.emplace_back(item + "." + SqlName(column)));
    if (!is_grouped) result.typed[column] = Typed("_with common type", sides).sql;
    first.push_back(is_grouped ? SqlName(column) : result.typed[column] + " AS " + SqlName(column));
  }
  result.star = Join(first, ", ") + ", * EXCLUDE (" + Join(left_out, ", ") + ")";
  return result;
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

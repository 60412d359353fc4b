#include "server/dialect/syntax/from_items.hpp"

#include <algorithm>
#include <optional>

#include "core/base/text.hpp"
#include "server/dialect/syntax/query_outline.hpp"
#include "server/dialect/syntax/terms.hpp"

namespace duckseal::postgres {
namespace {

using Names = std::vector<std::string>;

/// Each further column of USING makes the text for `*` longer by the number of items.
constexpr size_t kMostJoinedItems = 64;

struct OutlinedItem {
  size_t begin = 0;
  /// The position of its ON or USING, or else the one after it.
  size_t condition = 0;
  size_t end = 0;
  /// The position of its name or alias, if it has one.
  size_t name = Tokens::kNowhere;
  /// That of its opening bracket, if it is one of joins.
  size_t joins = Tokens::kNowhere;
  /// Those of its USING.
  Names columns;
  bool follows_comma = false;
  /// By NATURAL, or by a USING that belongs to a join within the item.
  bool shares_unlisted_columns = false;
  /// A SEMI or ANTI JOIN, which only DuckDB has.
  bool adds_no_columns = false;
  /// An outer join may find no row of this item, or of those before it.
  bool may_be_missing = false;
  bool may_lack_left = false;
  /// Its join, or the next one, drops a row of it that has only nulls.
  bool needs_value = false;

  bool Uses(const std::string& column) const { return std::count(columns.begin(), columns.end(), column) > 0; }
};
using OutlinedItems = std::vector<OutlinedItem>;

/// The comma or JOIN before the next item, or the end of the clause.
size_t EndOfItem(const Tokens& tokens, size_t at) {
  return FindKeyword(tokens, at,
                     {",", "join", "where", "group", "having", "window", "qualify", "order", "limit", "offset", "fetch",
                      "for", "union", "intersect", "except", "returning", "select", "from", ";"});
}

/// The first word of the `NATURAL LEFT OUTER` before a JOIN.
size_t StartOfJoin(const Tokens& tokens, size_t join) {
  if (!tokens.Is(join, "join")) return join;
  while (tokens.IsAny(join - 1, {"natural", "inner", "outer", "left", "right", "full", "cross", "asof", "positional",
                                 "semi", "anti"})) {
    join--;
  }
  return join;
}

bool HasSharedColumns(const Tokens& tokens, size_t open) {
  for (size_t at = open; at < std::min(tokens.Partner(open), tokens.Size()); at++) {
    if (tokens.IsAny(at, {"natural", "using"})) return true;
  }
  return false;
}

/// Whether the condition from `begin` to `end` requires `item.column = other.column`.
bool EquatesColumnOf(const Tokens& tokens, const std::string& item, size_t begin, size_t end) {
  while (tokens.Is(begin, "(") && tokens.Partner(begin) == end - 1) begin++, end--;
  if (FindKeyword(tokens, begin, {"or", "case"}) < end) return false;
  for (size_t at = begin; at < end; at = FindKeyword(tokens, at, {"and"}) + 1) {
    const bool is_equation = tokens.Is(at + 1, ".") && tokens.Is(at + 3, "=") && tokens.Is(at + 5, ".") &&
                             (at + 7 == end || tokens.Is(at + 7, "and"));
    if (is_equation && (tokens.Name(at) == item || tokens.Name(at + 4) == item)) return true;
  }
  return false;
}

OutlinedItem ReadItem(const Tokens& tokens, size_t begin, size_t end) {
  OutlinedItem item;
  item.begin = begin;
  item.condition = item.end = end;
  item.follows_comma = tokens.Is(begin - 1, ",");
  if (tokens.Is(begin, "(") && !tokens.IsAny(begin + 1, {"select", "with", "from", "values"})) item.joins = begin;
  for (size_t word = StartOfJoin(tokens, begin - 1); word < begin; word++) {
    item.shares_unlisted_columns = item.shares_unlisted_columns || tokens.Is(word, "natural");
    item.adds_no_columns = item.adds_no_columns || tokens.IsAny(word, {"semi", "anti"});
    item.may_be_missing = item.may_be_missing || tokens.IsAny(word, {"left", "full"});
    item.may_lack_left = item.may_lack_left || tokens.IsAny(word, {"right", "full"});
  }

  size_t after_name = end;
  size_t conditions = 0;
  for (size_t at = begin; at < end; at++) {
    if (tokens.IsAny(at, {"on", "using", "tablesample"})) after_name = std::min(after_name, at);
    if (tokens.IsAny(at, {"on", "using"})) item.condition = std::min(item.condition, at);
    if (tokens.Is(at, "on")) conditions++;
    if (tokens.Is(at, "using") && tokens.Is(at + 1, "(")) {
      conditions++;
      for (size_t column = at + 2; column < std::min(tokens.Partner(at + 1), end); column += 2) {
        item.columns.push_back(tokens.Name(column));
      }
    }
    if (tokens.IsAny(at, {"(", "[", "{"})) at = tokens.Partner(at);
  }
  if (conditions > 1 && !item.columns.empty()) item.shares_unlisted_columns = true;

  const size_t last = tokens.Is(after_name - 1, ")") ? tokens.Partner(after_name - 1) - 1 : after_name - 1;
  if (last >= begin && tokens.IsName(last) && !tokens.IsAny(last, {"lateral", "ordinality"})) item.name = last;
  // A RIGHT or FULL JOIN keeps the item's rows whatever its condition says.
  item.needs_value =
      conditions == 1 && !item.may_lack_left &&
      (!item.columns.empty() || EquatesColumnOf(tokens, tokens.Name(item.name), item.condition + 1, end));
  return item;
}

/// Whether the join that adds `right` needs a value of the item before it.
bool NeedsValueOf(const Tokens& tokens, const OutlinedItem& left, const OutlinedItem& right) {
  return !right.may_be_missing && !right.adds_no_columns && tokens.Is(right.condition, "on") &&
         EquatesColumnOf(tokens, tokens.Name(left.name), right.condition + 1, right.end);
}

/// `from` is that word, or the bracket around some joins.
OutlinedItems ItemsAfter(const Tokens& tokens, size_t from) {
  OutlinedItems items;
  size_t separator = from;
  do {
    const size_t begin = separator + 1;
    separator = EndOfItem(tokens, begin);
    items.push_back(ReadItem(tokens, begin, StartOfJoin(tokens, separator)));
  } while (tokens.IsAny(separator, {",", "join"}));
  return items;
}

/// `(a JOIN b) JOIN c` means the same without its brackets.
OutlinedItems WithoutLeadingBrackets(const Tokens& tokens, OutlinedItems items) {
  while (items[0].joins != Tokens::kNowhere && items[0].name == Tokens::kNowhere && items.size() <= kMostJoinedItems) {
    const OutlinedItems inner = ItemsAfter(tokens, items[0].joins);
    items.insert(items.erase(items.begin()), inner.begin(), inner.end());
  }
  return items;
}

/// The last join's come first. Nothing, if some belong further to the right, or are not listed.
std::optional<Names> LeadingColumns(const Tokens& tokens, const OutlinedItems& items) {
  Names columns;
  std::set<std::string> listed;
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (item->shares_unlisted_columns || (item->follows_comma && !columns.empty())) return std::nullopt;
    if (item->joins != Tokens::kNowhere && HasSharedColumns(tokens, item->joins)) return std::nullopt;
    for (const std::string& column : item->columns) {
      if (listed.insert(column).second) columns.push_back(column);
    }
  }
  return columns.empty() || items.size() <= kMostJoinedItems ? std::optional(columns) : std::nullopt;
}

/// The names of the items from the first USING of one column on.
struct ColumnHolders {
  Names sharing;
  /// These may have a column of their own with that name.
  Names others;
  /// Otherwise the column is also in one of several items to the left, or in one without a name.
  bool are_all_sharing_named = true;
  bool are_all_others_named = true;
};

ColumnHolders HoldersOf(const Tokens& tokens, const OutlinedItems& items, const std::string& column) {
  const auto first = std::find_if(items.begin(), items.end(), [&](const auto& item) { return item.Uses(column); });
  const bool is_first_join = first == items.begin() + 1;
  ColumnHolders holders;
  holders.are_all_sharing_named = is_first_join;
  for (auto item = is_first_join ? items.begin() : first; item != items.end(); ++item) {
    const bool shares = item == items.begin() || item->Uses(column);
    if (item->name == Tokens::kNowhere) {
      (shares ? holders.are_all_sharing_named : holders.are_all_others_named) = false;
    } else {
      (shares ? holders.sharing : holders.others).emplace_back(tokens.Text(item->name));
    }
  }
  return holders;
}

/// A grouped column has to be written alike everywhere, which it is not if its table is named, or in a subquery.
std::set<std::string> PlainNames(const Tokens& tokens, size_t select_list, size_t from) {
  std::set<std::string> names;
  if (!IsGrouped(tokens, from)) return names;
  const size_t group = FindKeyword(tokens, from, {"group"});
  const size_t end = FindKeyword(tokens, group, {"union", "intersect", "except"});
  size_t end_of_subquery = 0;
  for (size_t at = select_list; at < end; at = at == from ? group : at + 1) {
    if (tokens.Is(at, "(") && tokens.IsAny(at + 1, {"select", "with"})) {
      end_of_subquery = std::max(end_of_subquery, tokens.Partner(at));
    }
    if (at < end_of_subquery || tokens.Is(at - 1, ".")) names.insert(tokens.Name(at));
  }
  return names;
}

/// Of all queries of the statement. Here `may_be_missing` also holds if an outer join around the item may lack it.
OutlinedItems AllItems(const Tokens& tokens) {
  // Where each list of items begins, and whether an outer join may lack all of it.
  std::vector<std::pair<size_t, bool>> lists;
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (tokens.Is(at, "from") && !tokens.Is(at - 1, "distinct")) lists.emplace_back(at, false);
  }
  OutlinedItems all;
  while (!lists.empty()) {
    auto [from, may_lack_all] = lists.back();
    lists.pop_back();
    OutlinedItems items = ItemsAfter(tokens, from);
    for (size_t i = 0; i + 1 < items.size(); i++) {
      items[i].needs_value = items[i].needs_value || NeedsValueOf(tokens, items[i], items[i + 1]);
    }
    for (auto item = items.rbegin(); item != items.rend(); ++item) {
      item->may_be_missing = item->may_be_missing || may_lack_all;
      if (item->joins != Tokens::kNowhere) lists.emplace_back(item->joins, item->may_be_missing);
      may_lack_all = may_lack_all || item->may_lack_left;
      all.push_back(std::move(*item));
    }
  }
  return all;
}

/// The rows of a function have one column, or a key, unless they are records.
bool MayHaveRowOfNulls(const Tokens& tokens, size_t begin) {
  const bool is_call = tokens.IsName(begin) && (tokens.Is(begin + 1, "(") || tokens.Is(begin + 1, "from"));
  return !is_call || tokens.Name(begin).find("_to_record") != std::string::npos;
}

/// The alias of such a function names its one column.
bool GivesSingleValues(const Tokens& tokens, size_t begin) {
  const bool is_plain_call = tokens.Is(begin + 1, "(") && !tokens.Is(tokens.Partner(begin + 1) + 1, "with");
  return is_plain_call && tokens.IsAny(begin, {"generate_series", "unnest"});
}

}  // namespace

ItemNames NamesOfFromItems(const Tokens& tokens) {
  ItemNames names;
  for (const OutlinedItem& item : AllItems(tokens)) {
    names.all.insert(tokens.Name(item.name));
    if (item.may_be_missing) names.outer_joined.insert(tokens.Name(item.name));
    const size_t begin = item.begin + (tokens.Is(item.begin, "lateral") ? 1 : 0);
    if (!GivesSingleValues(tokens, begin)) names.rows.insert(tokens.Name(item.name));
  }
  size_t end_of_keys = 0;
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (at < end_of_keys) {
      names.rows.erase(tokens.Name(at));
    } else if (tokens.IsAny(at, {"rollup", "cube", "grouping", "sets"}) && tokens.Is(at + 1, "(")) {
      end_of_keys = tokens.Partner(at + 1);
    }
  }
  return names;
}

std::set<std::string> NamesOfOwnItems(const Tokens& tokens, size_t at) {
  std::set<std::string> names;
  const size_t from = FindKeyword(tokens, at, {"from", "union", "intersect", "except"});
  if (!tokens.Is(from, "from")) return names;
  for (const OutlinedItem& item : ItemsAfter(tokens, from)) names.insert(tokens.Name(item.name));
  return names;
}

std::set<std::string> NamesThatStayPlain(const Tokens& tokens, size_t at) {
  const size_t from = FindKeyword(tokens, at, {"from", "union", "intersect", "except"});
  return tokens.Is(from, "from") ? PlainNames(tokens, at, from) : std::set<std::string>();
}

std::vector<ItemSpan> ItemsWithAmbiguousNulls(const Tokens& tokens) {
  std::vector<ItemSpan> spans;
  for (const OutlinedItem& item : AllItems(tokens)) {
    const size_t begin = item.begin + (tokens.Is(item.begin, "lateral") ? 1 : 0);
    if (item.may_be_missing && !item.needs_value && item.name != Tokens::kNowhere && MayHaveRowOfNulls(tokens, begin)) {
      spans.push_back({begin, item.condition, item.name});
    }
  }
  return spans;
}

JoinColumns JoinColumnsOf(const Tokens& tokens, size_t at, Author author) {
  const size_t from = FindKeyword(tokens, at, {"from", "union", "intersect", "except"});
  if (!tokens.Is(from, "from")) return {};
  const OutlinedItems items = WithoutLeadingBrackets(tokens, ItemsAfter(tokens, from));
  if (std::any_of(items.begin(), items.end(), [](const auto& item) { return item.adds_no_columns; })) return {};
  const std::optional<Names> columns = LeadingColumns(tokens, items);
  if (!columns) return {"", false, {}};
  if (columns->empty()) return {};

  const std::set<std::string> plain = PlainNames(tokens, at, from);
  JoinColumns result;
  Names first;
  Names left_out;
  bool is_known = true;
  for (const std::string& column : *columns) {
    const ColumnHolders holders = HoldersOf(tokens, items, column);
    Terms sides = {SqlName(column)};
    for (const std::string& item : holders.sharing) sides.emplace_back(item + "." + SqlName(column));
    const bool is_typed = author == Author::kAnalyst && plain.count(column) == 0;
    Term value = is_typed ? Typed("_with common type", sides) : sides[0];
    if (is_typed) result.typed[column] = value.sql;

    if (holders.are_all_sharing_named) {
      for (size_t i = 1; i < sides.size(); i++) left_out.push_back(sides[i].sql);
    } else {
      // A name alone leaves out the columns of all items that have it.
      left_out.push_back(SqlName(column));
      Terms checked = {value, SqlString(column)};
      checked.insert(checked.end(), holders.others.begin(), holders.others.end());
      if (!holders.others.empty()) value = Typed("_only in using", checked);
      result.is_plain = result.is_plain && holders.others.empty();
      is_known = is_known && holders.are_all_others_named;
    }
    first.push_back(value.sql + " AS " + SqlName(column));
  }
  result.star = is_known ? Join(first, ", ") + ", * EXCLUDE (" + Join(left_out, ", ") + ")" : "";
  result.is_plain = result.is_plain && is_known;
  return result;
}

}  // namespace duckseal::postgres

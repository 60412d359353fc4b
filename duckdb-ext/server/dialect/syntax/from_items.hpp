#pragma once

// The items of a FROM clause, as far as its tokens show them, and what follows from that for the select list.

#include <map>
#include <set>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/syntax/vocabulary.hpp"

namespace duckseal::postgres {

/// The names by which any query of a statement knows its tables.
struct ItemNames {
  std::set<std::string> all;
  /// Those for which an outer join may find no row.
  std::set<std::string> outer_joined;
  /// Those that are no column for certain, as the alias of `unnest(a)` is, or a key in `ROLLUP (...)`.
  std::set<std::string> rows;
};
ItemNames NamesOfFromItems(const Tokens& tokens);

/// Of the query whose select list begins here.
std::set<std::string> NamesOfOwnItems(const Tokens& tokens, size_t at);
/// The names in it that have to be left as they are, so that DuckDB finds them in GROUP BY.
std::set<std::string> NamesThatStayPlain(const Tokens& tokens, size_t at);

/// Where the tokens of an item are, without LATERAL and without its condition.
struct ItemSpan {
  size_t begin;
  size_t end;
  size_t name;
};
/// The items that an outer join may lack, and of which it may also keep a row that has only nulls.
std::vector<ItemSpan> ItemsWithAmbiguousNulls(const Tokens& tokens);

/// PostgreSQL's `*` has the columns of USING first, and DuckDB's does not.
struct JoinColumns {
  /// What to write for `*`. Empty if the tokens do not tell, as for NATURAL JOIN.
  std::string star = "*";
  /// Whether that is a plain list of columns and a wildcard. Otherwise it also looks at the columns of other items.
  bool is_plain = true;
  /// By name: the column with the common type of all sides, where DuckDB would give that of one.
  std::map<std::string, std::string> typed;
};
/// Of the query whose select list begins here.
JoinColumns JoinColumnsOf(const Tokens& tokens, size_t at, Author author);

}  // namespace duckseal::postgres

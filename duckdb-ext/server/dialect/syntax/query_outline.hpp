#pragma once

// What the translator has to know of a query before it has read that far.

#include <map>
#include <set>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/syntax/vocabulary.hpp"

namespace duckseal::postgres {

/// The first of these keywords from `at` on that is in no further brackets, or else the position after the last token
/// of this bracket.
size_t FindKeyword(const Tokens& tokens, size_t at, std::initializer_list<std::string_view> words);

/// Whether the query that begins here is a branch of a UNION, an INTERSECT or an EXCEPT.
bool IsBranch(const Tokens& tokens, size_t at);

/// The columns of USING, as far as the tokens show which items have them.
struct JoinColumns {
  /// What to write for `*`. PostgreSQL puts them first, and DuckDB does not.
  std::string star = "*";
  /// By name: the column with the common type of all sides, where DuckDB would give that of one.
  std::map<std::string, std::string> typed;
};
/// Of the query whose select list begins here.
JoinColumns JoinColumnsOf(const Tokens& tokens, size_t at);

/// The aliases of functions in FROM whose only column has another name. Such an alias stands for that column too.
std::set<std::string> AliasesOfOneColumn(const Tokens& tokens, const Vocabulary& vocabulary);

/// Whether the word here can be the alias of an item of FROM without AS before it.
bool IsBareAlias(const Tokens& tokens, size_t at);

}  // namespace duckseal::postgres

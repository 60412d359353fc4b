#pragma once

// What the translator has to know of a query before it has read that far.

#include <set>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/syntax/vocabulary.hpp"

namespace duckseal::postgres {

/// The first of these keywords from `at` on that is in no further brackets, or else the position after the last token
/// of this bracket.
size_t FindKeyword(const Tokens& tokens, size_t at, std::initializer_list<std::string_view> words);

/// Whether the query that begins here is a branch of a UNION, an INTERSECT or an EXCEPT.
bool IsBranch(const Tokens& tokens, size_t at);

/// Whether GROUP BY follows in the query that this token is in.
bool IsGrouped(const Tokens& tokens, size_t at);

/// Such a word can name a column or a table in PostgreSQL.
bool IsReservedOnlyByDuckDb(const Tokens& tokens, size_t at);

/// Whether the statement has DuckDB's UNION BY NAME anywhere.
bool UnitesByName(const Tokens& tokens);

/// The aliases of functions in FROM whose only column has another name. Such an alias stands for that column too.
std::set<std::string> AliasesOfOneColumn(const Tokens& tokens, const Vocabulary& vocabulary);

/// Whether the word here can be the alias of an item of FROM without AS before it.
bool IsBareAlias(const Tokens& tokens, size_t at);

}  // namespace duckseal::postgres

#pragma once

// Where DuckDB's INSERT, UPDATE, DELETE and sequences would give another answer than PostgreSQL's.

#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {

/// Throws for those forms that cannot be put right, and says how else to write them.
void RefuseUnlikeWrites(const Tokens& tokens);

bool HasReturning(const Tokens& tokens);

/// DuckDB's UPDATE ... FROM counts and returns a row once for each of its matches. This gives a query for how many too
/// many that is, or an empty text for any other statement.
std::string QueryForRepeatedMatches(const Tokens& tokens);

}  // namespace duckseal::postgres

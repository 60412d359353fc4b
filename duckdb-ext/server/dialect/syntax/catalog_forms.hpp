#pragma once

// The rewriter's rules for forms that clients use in queries of pg_catalog.

#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {

/// `nextval('s'::regclass)`. DuckDB takes the name.
void SequenceNames(Pass& pass, size_t at);
/// Functions take `proargtypes` as an array, and `proargtypes[0]` is its first element.
void OidVectors(Pass& pass, size_t at);
/// `FROM pg_attribute at WHERE at.attnum > 0`. DuckDB reserves words that PostgreSQL does not.
void ReservedAliases(Pass& pass, size_t at);

}  // namespace duckseal::postgres::rules

#pragma once

// The rewriter's rules for values that only pg_catalog has.

#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {

/// `nextval('s'::regclass)`. DuckDB takes the name.
void SequenceNames(Pass& pass, size_t at);
/// Functions take `proargtypes` as an array, and `proargtypes[0]` is its first element.
void OidVectors(Pass& pass, size_t at);

}  // namespace duckseal::postgres::rules

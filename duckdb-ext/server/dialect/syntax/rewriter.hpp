#pragma once

// Respells what PostgreSQL's SQL writes differently from DuckDB's. Each rule looks at one construct, never at whose
// statement it is.

#include <map>
#include <set>
#include <string>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// What the SQL files in pg_catalog/ define in `pg_catalog`.
struct PgCatalogNames {
  std::set<std::string> relations;
  std::set<std::string> functions;
};

struct Rewritten {
  std::string sql;
  bool reads_pg_catalog = false;
  /// Whether it may ask for the name or the number of a table.
  bool looks_up_relations = false;
  /// Parameters that were cast to `numeric`, and keep all their digits.
  std::map<size_t, WireType> exact_parameters;
};

Rewritten Rewrite(Tokens tokens, const PgCatalogNames& pg_catalog);

}  // namespace duckseal::postgres

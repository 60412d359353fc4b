#pragma once

// Turns a statement in PostgreSQL's SQL into one in DuckDB's that means the same. Rules respell its names and clauses,
// and the translator its expressions. Each looks at one construct, never at whose statement it is.

#include <set>
#include <string>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/syntax/vocabulary.hpp"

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
};

Rewritten Rewrite(Tokens tokens, const PgCatalogNames& pg_catalog, const Vocabulary& vocabulary,
                  Author author = Author::kAnalyst);

}  // namespace duckseal::postgres

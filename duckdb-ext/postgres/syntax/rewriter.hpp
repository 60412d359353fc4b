#pragma once

// Respells what PostgreSQL's SQL writes differently from DuckDB's. Each rule looks at one construct, never at whose
// statement it is.

#include <map>
#include <set>
#include <string>

#include "base/compatibility.hpp"
#include "postgres/syntax/tokens.hpp"
#include "postgres/values/types.hpp"

namespace duckseal::postgres {

/// What the SQL files in catalog/ define in `pg_catalog`.
struct CatalogNames {
  std::set<std::string> relations;
  std::set<std::string> functions;
};

struct Rewritten {
  std::string sql;
  /// A statement that reads `pg_catalog` is answered as PostgreSQL would, whatever the policy says.
  Compatibility compatibility = Compatibility::kDuckDb;
  bool reads_catalog = false;
  /// Whether it may ask for the name or the number of a table.
  bool looks_up_relations = false;
  /// Parameters that were cast to `numeric`, and keep all their digits.
  std::map<size_t, WireType> exact_parameters;
};

Rewritten Rewrite(Tokens tokens, const CatalogNames& catalog, Compatibility policy);

}  // namespace duckseal::postgres

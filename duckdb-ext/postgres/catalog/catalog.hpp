#pragma once

#include "base/compatibility.hpp"
#include "sql/api.hpp"

namespace duckseal::postgres {

/// Gives a role's instance what `pg_catalog` and `information_schema` need. Returns the functions that it added.
FunctionNames AddCatalogFunctions(cxx::Connection& connection, Compatibility compatibility);
/// Fills those two schemas. The connection uses the first.
void AddCatalog(cxx::Connection& connection, Compatibility compatibility);

}  // namespace duckseal::postgres

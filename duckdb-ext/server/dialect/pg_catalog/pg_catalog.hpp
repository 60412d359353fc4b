#pragma once

#include "engine/api.hpp"

namespace duckseal::postgres {

/// Gives a role's database what `pg_catalog` and `information_schema` need. Returns the functions that it added.
FunctionNames AddPgCatalogFunctions(cxx::Connection& connection);
/// Fills those two schemas. The connection uses the first.
void AddPgCatalog(cxx::Connection& connection);

}  // namespace duckseal::postgres

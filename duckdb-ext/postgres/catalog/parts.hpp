#pragma once

// The parts of the catalog that cannot be written in SQL. Only the SQL files call these functions.

#include "postgres/catalog/text_function.hpp"
#include "sql/row_function.hpp"

namespace duckseal::postgres {

/// `oid`, `"char"`, and the types such as `regclass` that are numbers and show as names.
void AddCatalogTypes(cxx::Connection& connection);

/// Those that depend only on their arguments.
std::vector<TextFunction> ValueFunctions(Compatibility compatibility);
/// Those that read or change the analyst's own connections.
std::vector<TextFunction> BackendFunctions();
std::vector<RowFunction> TableFunctions();
void AddCallFunction(cxx::Connection& connection);

}  // namespace duckseal::postgres

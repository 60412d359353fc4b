#pragma once

// The parts of pg_catalog that cannot be written in SQL. Only the SQL files call these functions.

#include "engine/row_function.hpp"
#include "server/dialect/pg_catalog/text_function.hpp"

namespace duckseal::postgres {

/// `oid`, `oidvector`, `"char"`, and the types such as `regclass` that are numbers and show as names.
void AddObjectIdTypes(cxx::Connection& connection);

/// Those that depend only on their arguments.
std::vector<TextFunction> ValueFunctions();
/// Those that read or change the analyst's own connections.
std::vector<TextFunction> BackendFunctions();
std::vector<TextFunction> SystemFunctions();
std::vector<TextFunction> PrivilegeFunctions();
std::vector<RowFunction> TableFunctions();
void AddCallFunction(cxx::Connection& connection);

}  // namespace duckseal::postgres

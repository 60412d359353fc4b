#pragma once

#include "base/compatibility.hpp"
#include "sql/api.hpp"

namespace duckseal::postgres {

/// Gives a role's instance its `pg_catalog` and `information_schema`. Returns the functions that it added.
FunctionNames AddCatalog(cxx::Connection& connection, Compatibility compatibility);

}  // namespace duckseal::postgres

#pragma once

// DuckDB casts an argument of EXECUTE that is in quotes to the very type of the column beside its parameter, and so
// rounds '1.504' for a column with two places. These read it as the protocol's parameters are read.

#include "postgres/prepared.hpp"

namespace duckseal::postgres {

/// The query of a PREPARE, with the types that it declares. It is only for `WithTypedArguments`.
std::unique_ptr<Prepared> ParametersOf(const Rewritten& prepare);

/// `sql` ends with an EXECUTE of that query.
std::string WithTypedArguments(cxx::Connection& connection, const std::string& sql, Prepared& query);

}  // namespace duckseal::postgres

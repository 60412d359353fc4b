#pragma once

// DuckDB casts an argument of EXECUTE that is in quotes to the very type of the column beside its parameter, and so
// rounds '1.504' for a column with two places. These read it as the protocol's parameters are read.

#include "server/pgwire/prepared.hpp"

namespace duckseal::postgres {

struct SqlParameters {
  /// The query of a PREPARE, with the types that it declares and all parameters as `$n`. It never runs.
  std::unique_ptr<Prepared> query;
  /// The `n` for each `$name`, in lower case.
  std::map<std::string, size_t> numbers;
};

SqlParameters ParametersOf(const Rewritten& prepare);

/// `sql` ends with an EXECUTE of that query.
std::string WithTypedArguments(cxx::Connection& connection, const std::string& sql, const SqlParameters& parameters);

}  // namespace duckseal::postgres

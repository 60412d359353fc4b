#pragma once

// The types of a statement's parameters and of its result, before it has run. DuckDB tells them only in simple cases,
// so these bind variants of the statement. They run none.

#include <optional>
#include <vector>

#include "server/dialect/result_columns.hpp"
#include "server/dialect/statement.hpp"

namespace duckseal::postgres {

struct ParameterType {
  WireType wire;
  /// The type that DuckDB asked for, if it did.
  std::string wanted;
  /// Nothing in the statement settles it, so this is only a type with which it binds.
  bool is_guess = false;
};

/// `declared` has what the client said of each parameter. Text counts as undeclared, as it does for DuckDB.
std::vector<ParameterType> InferParameterTypes(cxx::Connection& connection, const Statement& statement,
                                               const std::vector<std::optional<WireType>>& declared);

/// Nothing, if it returns no rows. Throws what binding the statement does.
std::optional<ResultColumns> DescribeResult(cxx::Connection& connection, const Statement& statement,
                                            const std::vector<ParameterType>& types);

}  // namespace duckseal::postgres

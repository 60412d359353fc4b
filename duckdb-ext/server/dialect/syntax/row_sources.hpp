#pragma once

// A function that gives rows is a list to DuckDB. In FROM it becomes a subquery that unnests the list.

#include "server/dialect/syntax/terms.hpp"

namespace duckseal::postgres {

/// The rows of one function, or of one argument of `unnest`.
struct RowSource {
  std::string function;
  Term list;
  /// The names of its OUT parameters.
  std::vector<std::string> columns;
  /// Its arguments, if it is a series that is the same for all rows of the query.
  Terms series;
};

/// A query that has them side by side, with nulls after the shorter ones.
///
/// DuckDB plans the simplest function of another item of FROM without a join. `needs_join` is for the others.
std::string Unnested(const std::vector<RowSource>& sources, bool is_numbered, bool needs_join);

}  // namespace duckseal::postgres

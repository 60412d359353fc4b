#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/api.hpp"

namespace duckseal::postgres {

/// One statement that an analyst may run.
struct Statement {
  enum class Kind { kEmpty, kOrdinary, kBegin, kCommit, kRollback, kDeallocate, kIgnored };

  Kind kind = Kind::kEmpty;
  /// As the client sent it, for the audit log.
  std::string text;
  /// What DuckDB runs. Missing for what the server answers by itself.
  std::optional<cxx::SqlStatement> parsed;
  /// For CommandComplete.
  std::string tag;
  /// For kDeallocate: the prepared statement, or nothing for all of them.
  std::string name;
  /// The highest `$n` in `text`.
  size_t parameter_count = 0;
  /// As in roles::Admitted.
  bool keeps_memory = false;
};

std::vector<std::string> SplitStatements(cxx::Connection& connection, const std::string& sql);

/// Throws unless the role admits the statement, or the server answers it by itself.
Statement ReadStatement(cxx::Connection& connection, std::string text);

/// Whether `$number` stands in ANY(...) or ALL(...), or is cast to a list.
bool IsListParameter(cxx::Connection& connection, const Statement& statement, size_t number);

}  // namespace duckseal::postgres

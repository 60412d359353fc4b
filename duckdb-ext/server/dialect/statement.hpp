#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/api.hpp"
#include "server/dialect/syntax/commands.hpp"
#include "server/dialect/syntax/rewriter.hpp"
#include "server/dialect/syntax/table_definitions.hpp"

namespace duckseal::postgres {

/// SQL's PREPARE. DuckDB keeps what it makes, and its names are in lower case here since case does not matter there.
struct SqlPrepare {
  std::string name;
  std::string query;
};

/// One statement that an analyst may run.
struct Statement {
  /// As the client sent it, for the audit log.
  std::string text;
  Command command;

  // The rest is of the SQL that DuckDB runs for it, if any.
  Rewritten rewritten;
  /// It is some sixty times the size of the text, so it is kept for the first use at most.
  mutable std::optional<cxx::SqlStatement> first_tree;
  /// Whether DuckDB makes several statements of it, as it does of a PIVOT.
  bool expands = false;
  /// For CommandComplete.
  std::string tag;
  /// The highest `$n`.
  size_t parameter_count = 0;
  /// Whether it could change a temporary object. It errs towards yes.
  bool may_write = false;
  /// Whether it could leave anything in DuckDB's connection that a later query sees.
  bool may_leave_state = false;
  bool has_returning = false;
  std::optional<NewTable> new_table;
  std::optional<ChangeBeneathViews> change_beneath_views;
  /// For UPDATE ... FROM, the query that says how many rows DuckDB counts more than once.
  std::string repeated_matches;
  std::optional<SqlPrepare> prepares;
  /// The name after EXECUTE, if that is what it is or explains.
  std::string executes;
  /// What runs in place of such a statement. It depends on what the name stands for, so it is set before each use.
  mutable std::string with_typed_arguments;
  /// SQL that frees what the statement makes, where a rollback would not.
  std::string undo;

  template <class Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&command);
  }
  bool HasSql() const { return !rewritten.sql.empty(); }
  cxx::SqlStatement Tree(cxx::Connection& connection) const;
  bool CountsRows() const { return tag == "INSERT 0" || tag == "UPDATE" || tag == "DELETE" || tag == "MERGE"; }
  bool MayReturnRows() const {
    return (CountsRows() && has_returning) || tag == "SELECT" || tag == "EXPLAIN" || tag == "SHOW";
  }
  /// Whether DuckDB's result is sent as rows.
  bool ReturnsRows(const cxx::Schema& schema) const;
};

std::vector<std::string> SplitStatements(cxx::Connection& connection, const std::string& sql);

/// Throws unless the role allows the statement, or the server carries it out itself.
Statement ReadStatement(cxx::Connection& connection, std::string text);

}  // namespace duckseal::postgres

#pragma once

// What PostgreSQL does with temporary tables, and DuckDB does not. Each of these works in the connection's open
// transaction, so a rollback undoes it with the statement that it belongs to.

#include "engine/api.hpp"
#include "server/dialect/syntax/table_definitions.hpp"

namespace duckseal::postgres {

/// Whether a temporary table or view has that name.
bool HasTemporaryTable(cxx::Connection& connection, const std::string& name);

void MakeSequences(cxx::Connection& connection, const NewTable& table);
/// Gives the table that was just made its sequences and its ON COMMIT.
void CompleteTable(cxx::Connection& connection, const NewTable& table);
uint64_t CountRows(cxx::Connection& connection, const NewTable& table);

/// Throws if a temporary view reads the owner's table of that name, and would read the new one instead.
void RequireNoViewOver(cxx::Connection& connection, const NewTable& table);
/// Drops the views over the table, or throws if the change would alter their rows.
void SettleViews(cxx::Connection& connection, const ChangeBeneathViews& change);

/// Carries out each table's ON COMMIT. Returns whether a table is left that has one.
bool ActOnCommit(cxx::Connection& connection);

}  // namespace duckseal::postgres

#pragma once

// The rewriter's rules. Each is asked about every token of a statement in turn.

#include "server/dialect/syntax/rewriter.hpp"

namespace duckseal::postgres::rules {

struct Pass {
  const Tokens& tokens;
  const PgCatalogNames& pg_catalog;
  Edits& edits;
  Rewritten& result;
};

// names.cpp

/// `OPERATOR(pg_catalog.~)` and `COLLATE pg_catalog.default`.
void OperatorsAndCollations(Pass& pass, size_t at);
/// DuckDB keeps the names `pg_catalog` and `information_schema` for itself, and has no `pg_temp`.
void Schemas(Pass& pass, size_t at);
/// `AS Total` names "total", and `FROM ONLY t` is all of t, since no table inherits.
void AliasesAndOnly(Pass& pass, size_t at);
/// `CREATE INDEX ON t (a)` makes `t_a_idx`.
void IndexNames(Pass& pass, size_t at);
/// The hidden column `tableoid` of pg_catalog's tables.
void TableOids(Pass& pass, size_t at);

// table_samples.cpp

/// `TABLESAMPLE SYSTEM (10)` is a tenth of the rows, where DuckDB would take ten.
void TableSamples(Pass& pass, size_t at);

// column_types.cpp

/// The types of columns in CREATE TABLE and ALTER TABLE.
void ColumnTypes(Pass& pass, size_t at);

// calls.cpp

/// `current_setting` of what is not one of DuckDB's settings.
void CurrentSetting(Pass& pass, size_t at);

// whole_rows.cpp

/// `json_agg(t.*)` has one argument, which is null where an outer join found no row of `t`.
void WholeRows(Pass& pass, size_t at);
/// DuckDB has the same row of nulls for one that an outer join did not find, and for one that it found. So the items
/// whose whole rows are read, which `joined_rows` names, fail if they have such a row.
Edits RefusingRowsOfNulls(const Tokens& tokens, const std::set<std::string>& joined_rows);

// prepared_types.cpp

/// `PREPARE name(int) AS ...`
void PreparedTypes(Pass& pass, size_t at);

}  // namespace duckseal::postgres::rules

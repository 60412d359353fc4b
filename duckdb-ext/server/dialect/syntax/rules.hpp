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
/// DuckDB takes `oid` for BIGINT, `"char"` for VARCHAR, `float` for `real`, and `numeric` for one with three places.
void TypeNames(Pass& pass, size_t at);
/// The hidden column `tableoid` of pg_catalog's tables.
void TableOids(Pass& pass, size_t at);
/// `SELECT count(*)` names its column "count".
void ColumnNames(Pass& pass, size_t at);

// calls.cpp

/// `current_setting` of what is not one of DuckDB's settings.
void CurrentSetting(Pass& pass, size_t at);
/// Functions that DuckDB has under another name, and that a macro cannot stand for.
void FunctionSynonyms(Pass& pass, size_t at);
/// `format('%I.%s', a, b)`. DuckDB's own takes `{}`.
void FormatCalls(Pass& pass, size_t at);
/// `to_date(a, template)`. A macro cannot do it, since `strptime` insists on a constant.
void DateParsers(Pass& pass, size_t at);
/// `FROM string_to_array(a, ',') AS parts` is a table of one row.
void ScalarsInFrom(Pass& pass, size_t at);
/// `unnest(a, b)` in FROM.
void UnnestOfSeveral(Pass& pass, size_t at);
/// `percentile_cont` gives a double, where DuckDB's keeps the places of a decimal.
void Percentiles(Pass& pass, size_t at);

// operators.cpp

/// In a pattern, a backslash escapes unless the statement says otherwise.
void LikeEscapes(Pass& pass, size_t at);
/// DuckDB takes the pattern of SIMILAR TO for a regular expression.
void SimilarPatterns(Pass& pass, size_t at);
/// `AT TIME ZONE 'UTC+3'` is west of Greenwich, and 'PST' has no summer time.
void ZoneOperands(Pass& pass, size_t at);

// constants.cpp

/// `'{1,2}'`, in a cast to an array and in ANY.
void ArrayConstants(Pass& pass, size_t at);
/// `'\x00ff'::bytea`, `'0044-03-15 BC'::date` and the like.
void TypedConstants(Pass& pass, size_t at);
/// A constant or a parameter that is cast to `numeric` keeps all its digits.
void ExactNumbers(Pass& pass, size_t at);
/// `E'\u00e9'`
void UnicodeEscapes(Pass& pass, size_t at);
/// `PREPARE name(int) AS ...`
void PreparedTypes(Pass& pass, size_t at);

}  // namespace duckseal::postgres::rules

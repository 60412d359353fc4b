#pragma once

// The casts that DuckDB itself runs from text, and to and from the own types: those of CAST and TRY_CAST, and those
// that it adds for a CASE, a UNION or an INSERT.

#include <optional>

#include "engine/api.hpp"
#include "server/dialect/typing/sql_type.hpp"

namespace duckseal::postgres {

/// VARCHAR that is already spelled as DuckDB reads it.
constexpr const char* kPlainText = "pg_plain_text";

/// TIMESTAMPTZ and DOUBLE, for the value before `IN (SELECT ...)`. DuckDB would cast the subquery's column to those as
/// if in UTC, and without our casts. Under a name of their own they have a sort key, for which it casts in the usual
/// way.
constexpr const char* kSoughtInstant = "pg_sought_instant";
constexpr const char* kSoughtFloat = "pg_sought_float";
/// The type beneath one of those two, or nothing.
std::optional<SqlType> BaseOfSought(std::string_view holder);

/// A quoted constant in a UNION: see `kUntypedMark`.
bool IsUntyped(const SqlType& type);

bool HasOwnCast(const SqlType& source, const SqlType& target);
void RunOwnCast(cxx::CastFunction::ExecInput& input);

}  // namespace duckseal::postgres

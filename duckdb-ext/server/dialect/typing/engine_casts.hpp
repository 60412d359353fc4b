#pragma once

// The casts that DuckDB itself runs from text, and to and from the own types: those of CAST and TRY_CAST, and those
// that it adds for a CASE, a UNION or an INSERT.

#include "engine/api.hpp"
#include "server/dialect/typing/sql_type.hpp"

namespace duckseal::postgres {

/// VARCHAR that is already spelled as DuckDB reads it.
constexpr const char* kPlainText = "pg_plain_text";

/// A quoted constant in a UNION: see `kUntypedMark`.
bool IsUntyped(const SqlType& type);

bool HasOwnCast(const SqlType& source, const SqlType& target);
void RunOwnCast(cxx::CastFunction::ExecInput& input);

}  // namespace duckseal::postgres

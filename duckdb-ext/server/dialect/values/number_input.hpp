#pragma once

#include <string>

#include "core/base/bytes.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// Takes what PostgreSQL takes for an integer, a float or a numeric, and spells it as DuckDB reads it. DuckDB by itself
/// would also take `1.5` for an integer, `1_000`, `0x1F`, and a float that is too small or too large.
std::string NumberForDuckDb(const PgType& type, Bytes text);

}  // namespace duckseal::postgres

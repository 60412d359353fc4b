#pragma once

#include <string>
#include <string_view>

namespace duckseal::postgres {

/// The SQLSTATE that PostgreSQL would give for one of DuckDB's error messages.
std::string SqlState(std::string_view message);

/// A message for one of our functions to throw through DuckDB, which has no place for a SQLSTATE.
std::string WithSqlState(const char* sqlstate, std::string_view message);

/// DuckDB's message without its stack trace, which has the host's paths and the code's addresses.
std::string ForAnalyst(std::string_view message);

}  // namespace duckseal::postgres

#pragma once

#include <string_view>

namespace duckseal::postgres {

/// The SQLSTATE that PostgreSQL would give for one of DuckDB's error messages.
const char* SqlState(std::string_view message);

}  // namespace duckseal::postgres

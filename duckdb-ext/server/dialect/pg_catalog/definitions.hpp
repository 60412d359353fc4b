#pragma once

#include <string>

namespace duckseal::postgres {

/// DuckDB keeps a view, a default or a check as it was translated. This writes its typed calls as operators, casts and
/// calls again, for a person to read.
std::string WithoutTypedCalls(const std::string& sql);

}  // namespace duckseal::postgres

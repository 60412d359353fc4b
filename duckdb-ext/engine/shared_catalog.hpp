#pragma once

// What engine/shared_catalog.cpp offers to the rest of this folder. engine/hooks.hpp has what it offers to others.

#include "duckdb/parser/parsed_data/create_function_info.hpp"

namespace duckseal {

/// Adds a function among DuckDB's own. No other connection may exist yet.
void AddSystemFunction(void* factory, duckdb::CreateFunctionInfo& info);

}  // namespace duckseal

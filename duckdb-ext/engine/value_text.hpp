#pragma once

// For files that are compiled without access control: DuckDB exports no function that reads a value.

#include <string>

#include "duckdb/common/types/value.hpp"

namespace duckseal {

/// Of a VARCHAR that is not null.
inline const std::string& TextOf(const duckdb::Value& value) {
  // DuckDB's StringValueInfo, which no header declares.
  struct Held {
    const void* virtual_table;
    uint8_t kind;
    std::string text;
  };
  return reinterpret_cast<const Held*>(value.value_info_.get())->text;
}

}  // namespace duckseal

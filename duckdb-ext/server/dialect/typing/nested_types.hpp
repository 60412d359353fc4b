#pragma once

// What is inside DuckDB's structs, maps and lists, read from the text of their types.

#include "server/dialect/typing/sql_type.hpp"

namespace duckseal::postgres {

/// A table's whole row, a struct, or `ROW(...)`, whose fields have no names.
bool IsRow(const SqlType& type);
bool HasFieldNames(const SqlType& row);
size_t FieldCount(const SqlType& row);
/// In any case of its letters.
bool HasField(const SqlType& row, const std::string& name);
/// The SQL for a field of `value`. They count from 1.
std::string FieldOf(const SqlType& row, const std::string& value, size_t number);

/// Whether it is a numeric or a jsonb that DuckDB holds as bytes, or has one anywhere inside.
bool HoldsOwnType(const SqlType& type);

}  // namespace duckseal::postgres

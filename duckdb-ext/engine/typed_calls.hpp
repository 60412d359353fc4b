#pragma once

// A call whose SQL is chosen once the types of its arguments are known, in the one pass in which DuckDB binds a
// statement. Such a call is written
//
//   _pg_call(_pg_hold('name', a, b), _pg_expansion())
//
// and DuckDB binds its parts from left to right:
//
// 1. `_pg_hold` sets the bound arguments aside, and its callback chooses an expression for their types.
// 2. The macro `_pg_expansion` unfolds to that expression, in which `_pg_argument(n)` hands the arguments back.
// 3. `_pg_call` is replaced by the result.
//
// So none of the four is left in the plan, and the optimizer sees only what the chosen expression has.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace duckseal::typed_calls {

constexpr const char* kCall = "_pg_call";
constexpr const char* kHold = "_pg_hold";
constexpr const char* kExpansion = "_pg_expansion";
/// Takes the argument's number, from 1, and whether to leave a copy for another use.
constexpr const char* kArgument = "_pg_argument";

/// The three functions have been registered with the C API, and `kHold` with a callback that resolves types. This gives
/// them their parts, and adds the macro. `macro` is the `duckdb_v2_sql_statement_handle` of a CREATE MACRO for it.
void Link(void* factory, void* macro);

// The rest is for that callback. Arguments count from 1.

struct ArgumentShape {
  /// A constant as it stands, or the value of a parameter. A cast of one is not.
  bool is_bare_constant;
  /// It is the same for every row.
  bool is_constant;
  /// It is small, and evaluating it twice gives the same value.
  bool may_repeat;
};
ArgumentShape ShapeOf(size_t number);

/// If that argument is a call whose own arguments begin with the text `first`, and end with a constant INTEGER: that.
std::optional<int> LastArgumentOf(size_t number, std::string_view first);

/// If that argument is the name of a table, which stands for a whole row: the number of its columns. Otherwise 0.
size_t ColumnsOfRow(size_t number);

/// Whether it is a column of another query than the one that the call is in.
bool IsOuterColumn(size_t number);

/// Has the call fail if a query around the one that it is in has a column of that name.
void RequireNoOuterColumn(std::string name);

/// Empty unless it is text with one. The name of a type does not show it.
std::string_view CollationOf(size_t number);

/// `query` is the `duckdb_v2_sql_statement_handle` of a SELECT whose first column is the chosen expression.
void Choose(void* query);

}  // namespace duckseal::typed_calls

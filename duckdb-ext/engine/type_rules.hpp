#pragma once

// The rules by which a database casts, unites and compares types, for which the C API has no hooks.

#include <string>
#include <string_view>

namespace duckseal {

/// Each `void*` is a `duckdb_v2_logical_type_handle`. A callback owns those that it gets.
struct TypeRules {
  /// VARCHAR under another name, which DuckDB's own casts read as they always do.
  void* plain_text;
  void* text;
  /// A cast from `plain_text` to this type has been registered. It runs in place of each cast for which
  /// `has_own_cast` holds, and sees their real types. That is asked only about casts from and to text,
  /// to a DECIMAL, from nanoseconds, and of types with a name of their own.
  void* stand_in;
  bool (*has_own_cast)(void* source, void* target);

  /// The one type of two branches of a CASE, a UNION or the like: one of the two, or a type that lasts as the rules do.
  /// A null argument is a quoted constant, and a null result leaves the choice to DuckDB.
  void* (*common_type)(void* left, void* right);

  /// For a type with a name of its own: a function whose results are equal if the values are, and in their order.
  /// Null if the bytes of the values will do.
  const char* (*sort_key_function)(std::string_view type_name);
};

/// The rules have to be the same for each database of the process, and to last as long as it.
void AddTypeRules(void* factory, const TypeRules& rules);
/// Makes them hold for the column of `IN (SELECT ...)` too. The function has a callback that resolves types.
void RebindCastsUnder(void* factory, const std::string& sort_key_function);

}  // namespace duckseal

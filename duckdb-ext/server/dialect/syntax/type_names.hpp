#pragma once

#include <optional>

#include "server/dialect/syntax/terms.hpp"
#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// A type as a cast or the definition of a column writes it.
struct TypeName {
  /// Nothing, if it is only DuckDB's or one of pg_catalog's.
  std::optional<WireType> type;
  /// What stands in its brackets.
  std::vector<int> modifiers;
  /// Of an interval: "year to month", or the like.
  std::string fields;
  /// For DuckDB's own CAST, and for a column.
  std::string for_duckdb;
  /// Of `bit(n)`, whose length DuckDB ignores.
  int bits = 0;
  /// The position after it.
  size_t end = 0;
};

/// The position after the type's name that begins at `begin`, with its modifiers and brackets.
size_t TypeEnd(const Tokens& tokens, size_t begin);
/// The position after `DAY TO SECOND(3)` or the like, or `begin` if there is none.
size_t IntervalFieldsEnd(const Tokens& tokens, size_t begin);
void ReadIntervalFields(const Tokens& tokens, size_t begin, TypeName& name);
TypeName ReadTypeName(const Tokens& tokens, size_t begin);

Term CastTo(const Term& value, const TypeName& name);
/// Only DuckDB has TRY_CAST, so it reads and writes text as DuckDB does.
Term TryCastTo(const Term& value, TypeName name);

}  // namespace duckseal::postgres

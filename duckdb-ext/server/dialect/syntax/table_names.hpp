#pragma once

// The tables that a statement names, as far as its tokens tell.

#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {

/// `schema.name`, or `name`. Unquoted parts are in lower case.
struct TableName {
  std::string schema;
  std::string name;
  size_t begin = 0;
  size_t end = 0;

  /// Whether it names the schema of temporary objects, in PostgreSQL's way or in DuckDB's.
  bool IsInTemporarySchema() const;
  bool CouldBeTemporary() const { return schema.empty() || IsInTemporarySchema(); }
};

/// Its name is empty if none begins there.
TableName TableNameAt(const Tokens& tokens, size_t begin);

/// Those that it reads or changes, without the names that its WITH clauses give.
std::vector<TableName> TablesNamedIn(const Tokens& tokens);

/// The first of these words between `begin` and `end` that no bracket there encloses, or `end`.
size_t FindOutsideBrackets(const Tokens& tokens, size_t begin, size_t end,
                           std::initializer_list<std::string_view> words);

}  // namespace duckseal::postgres

#pragma once

// PostgreSQL's ways to make, alter and drop a temporary table.

#include <optional>

#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {

/// What the server has to do around DuckDB's CREATE TEMP TABLE.
struct NewTable {
  enum class Source { kColumns, kQuery, kQueryWithoutRows };
  enum class OnCommit { kPreserveRows, kDeleteRows, kDrop };

  /// That of a serial or identity column.
  struct Sequence {
    std::string name;
    /// As SQL, in words and numbers alone.
    std::string options;
  };

  std::string name;
  /// IF NOT EXISTS
  bool is_optional = false;
  /// OR REPLACE
  bool replaces = false;
  Source source = Source::kColumns;
  OnCommit on_commit = OnCommit::kPreserveRows;
  std::vector<Sequence> sequences;
};

/// PostgreSQL ties a view to its tables and their columns, and DuckDB looks their names up each time.
struct ChangeBeneathViews {
  enum class Kind { kAddColumn, kRename, kDropWithViews };
  Kind kind;
  std::string table;
};

/// Respells `SELECT ... INTO` and each way to write CREATE TEMP as DuckDB has it. Gives nothing unless it makes a
/// table.
std::optional<NewTable> RespellDefinition(Tokens& tokens);

std::optional<ChangeBeneathViews> ReadChangeBeneathViews(const Tokens& tokens);

}  // namespace duckseal::postgres

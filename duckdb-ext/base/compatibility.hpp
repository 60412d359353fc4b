#pragma once

namespace duckseal {

/// Whose form an answer takes where DuckDB's is usable but PostgreSQL's differs. The owner's policy chooses.
enum class Compatibility { kDuckDb, kPostgres };

}  // namespace duckseal

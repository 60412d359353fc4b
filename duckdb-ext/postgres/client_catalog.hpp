#pragma once

#include <optional>
#include <string>

namespace duckseal::postgres {

/// psql and the JDBC driver ask about tables in SQL that DuckDB's pg_catalog cannot run. This recognises their queries
/// and gives DuckDB SQL with the same result columns. The result is checked and run like any other statement.
std::optional<std::string> TranslateCatalogQuery(std::string_view sql);

}  // namespace duckseal::postgres

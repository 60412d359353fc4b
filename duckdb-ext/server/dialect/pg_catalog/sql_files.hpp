#pragma once

// The SQL files of this folder, which the build puts into the extension.

#include "server/dialect/syntax/rewriter.hpp"

namespace duckseal::postgres {

/// In the order in which they have to run.
std::vector<std::string> PgCatalogStatements();
const PgCatalogNames& NamesInPgCatalog();

}  // namespace duckseal::postgres

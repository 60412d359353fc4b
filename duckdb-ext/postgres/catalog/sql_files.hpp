#pragma once

// The SQL files of this folder, which the build puts into the extension.

#include "postgres/syntax/rewriter.hpp"

namespace duckseal::postgres {

/// In the order in which they have to run.
std::vector<std::string> CatalogStatements(Compatibility compatibility);
const CatalogNames& NamesInCatalog();

}  // namespace duckseal::postgres

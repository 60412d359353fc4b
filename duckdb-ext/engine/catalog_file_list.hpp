#pragma once

namespace duckseal {

/// Has `read_parquet` take what it knows of a dataset's files from the catalog: how many rows they have, and which of
/// them a filter rules out. `factory` is a `duckdb_v2_factory_handle` of a database that has our hooks.
void InstallCatalogFileLists(void* factory);

}  // namespace duckseal

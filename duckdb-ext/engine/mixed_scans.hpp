#pragma once

// Anyone who can write to a folder can put a plain file among its encrypted ones. So a scan reads one kind or the
// other.

#include "engine/encrypted_file_system.hpp"

namespace duckseal {

/// Has every scan of Parquet files say which files are its own. `factory` is a `duckdb_v2_factory_handle`.
void InstallMixedScanCheck(void* factory);

/// Throws if the running query has a scan in which this file makes both kinds meet.
void NoteOpened(Opener opener, const std::string& path, bool is_encrypted);

}  // namespace duckseal

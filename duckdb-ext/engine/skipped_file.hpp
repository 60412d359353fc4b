#pragma once

// DuckDB can name a row by its file's place in the scan's list, and fetch it in a second scan that has no filter. Such
// a list cannot lose a file. One that is skipped keeps its place, under a URL that reads as a file without rows.

#include "engine/encrypted_file_system.hpp"

namespace duckseal {

/// It keeps the file's folders, from which DuckDB takes the partitions.
std::string SkippedUrl(const std::string& url);
bool IsSkippedUrl(std::string_view url);
/// Reads nothing from the host.
Handle OpenSkipped(const std::string& url, const duckdb::FileOpenFlags& flags);

}  // namespace duckseal

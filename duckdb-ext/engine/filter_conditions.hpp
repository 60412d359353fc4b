#pragma once

#include <map>
#include <string>

#include "core/dataset/ranges.hpp"
#include "duckdb/common/multi_file/multi_file_reader.hpp"

namespace duckseal {

/// What a scan's filters require of each column, by its name. Whatever is not understood requires nothing.
std::map<std::string, Condition> ConditionsOf(const duckdb::MultiFileDynamicPushdownInfo& scan);

/// Whether it has the virtual column `file_index`. engine/skipped_file.hpp says why that matters.
bool ReadsPlacesOfFiles(const duckdb::MultiFileDynamicPushdownInfo& scan);

}  // namespace duckseal

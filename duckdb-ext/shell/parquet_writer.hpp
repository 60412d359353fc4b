#pragma once

#include <memory>

#include "engine/hooks.hpp"
#include "shell/shared_write_keys.hpp"

namespace duckseal {

constexpr const char* kWriteKeysSetting = "duckseal_write_keys";
constexpr const char* kAllowPlainWritesSetting = "duckseal_allow_plain_writes";

/// Lets the database write files. While duckseal_write_keys is set, its new Parquet files are encrypted.
void InstallParquetWriter(DatabaseState& state, std::shared_ptr<const SharedWriteKeys> shared_keys);

}  // namespace duckseal

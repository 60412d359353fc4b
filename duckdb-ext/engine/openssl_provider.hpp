#pragma once

#include <memory>

#include "core/base/counters.hpp"
#include "duckdb/common/encryption_state.hpp"

namespace duckseal {

/// The cipher, hashes and random bytes behind DuckDB's own encrypted formats.
duckdb::shared_ptr<duckdb::EncryptionUtil> MakeOpenSslProvider(std::shared_ptr<Counters> counters);

}  // namespace duckseal

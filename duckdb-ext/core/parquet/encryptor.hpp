#pragma once

#include "core/base/io.hpp"
#include "core/keys/key_material.hpp"
#include "core/parquet/write_keys.hpp"

namespace duckseal::parquet {

/// Writes the plain Parquet file `plain` to `out` as a standard encrypted one, without decoding values: AES_GCM_V1, an
/// encrypted footer, fresh 256-bit data keys and a random file id. Throws NeedsRewrite if the pages do not allow it.
void Encrypt(ByteSource& plain, ByteSink& out, const WriteKeys& write_keys, const KeySet& keys, KeyWrapper& wrapper,
             unsigned threads);

}  // namespace duckseal::parquet

#pragma once

#include "core/keys/key_set.hpp"

namespace duckseal {

constexpr size_t kLargestKeyFile = size_t{64} << 20U;

/// Reads a key file: the part of TOML that has tables and one `name = value` a line.
///
/// A general TOML library would quote the offending line in its errors and leave copies of the keys in freed memory.
/// These errors give the line's number and never its text.
KeySet ParseKeyFile(Bytes text);

}  // namespace duckseal

#pragma once

#include "core/keys/key_set.hpp"

namespace duckseal {

constexpr size_t kLargestKeyFile = size_t{64} << 20U;

struct KeyFile {
  /// It has nothing from a KMS.
  KeySet keys;
  /// The [vault] table as TOML without comments, each line at its place in the file; or empty. Only Python uses Vault.
  std::string vault_table;
};

/// Reads a key file, for the shell and for Python: the part of TOML that has tables and one `name = value` a line.
/// A server reads none.
///
/// A general TOML library would quote the offending line in its errors and leave copies of the keys in freed memory.
/// These errors give the line's number and never its text.
KeyFile ParseKeyFile(Bytes text);

}  // namespace duckseal

#pragma once

// Keys as they pass from Python (duckseal/keys/packed_keys.py) to the binding, the shell and a server. They are never
// stored in this form.
//
// `kPackedKeysMagic`, and then for each key:
//
//   kind        1 byte: 1 for `KeySet::keys`, 2 for `unwrapped`, 3 for `wrapping`
//   id          of the key, or of the master key that wraps it
//   ciphertext  as the KMS gave it; empty for kind 1
//   key         16, 24 or 32 bytes
//
// The last three each follow their size, in 4 big-endian bytes.

#include "core/keys/key_set.hpp"

namespace duckseal {

/// No key file has a NUL.
constexpr Bytes kPackedKeysMagic{"\0duckseal keys 1\n", 17};
constexpr size_t kLargestPackedKeys = size_t{64} << 20U;

/// Its errors quote nothing of the input.
KeySet UnpackKeys(Bytes packed);

}  // namespace duckseal

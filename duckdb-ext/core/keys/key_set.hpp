#pragma once

#include <map>
#include <string>

#include "core/crypto/secret.hpp"

namespace duckseal {

/// A key as a KMS wrapped it.
struct WrappedKey {
  std::string master_id;
  std::string ciphertext;

  bool operator<(const WrappedKey& other) const {
    return master_id != other.master_id ? master_id < other.master_id : ciphertext < other.ciphertext;
  }
};

/// The contents of a key ring at one moment.
struct KeySet {
  /// Master keys and direct data keys, by id.
  std::map<std::string, SharedSecret> keys;
  /// Keys that the owner had a remote KMS unwrap. Nothing in C++ talks to a KMS.
  std::map<WrappedKey, SharedSecret> unwrapped;
  /// Fresh key-encryption keys that the owner had a remote KMS wrap, for writing.
  std::map<WrappedKey, SharedSecret> wrapping;

  bool IsEmpty() const { return keys.empty() && unwrapped.empty() && wrapping.empty(); }
};

/// Tells keys apart without revealing them.
std::string Fingerprint(const Secret& key);

}  // namespace duckseal

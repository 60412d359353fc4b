#pragma once

// What a Parquet file's `key_metadata` says about a data key, and the way from there to the key and back.
// The JSON form is PKMT1, as parquet-java and parquet-cpp write it.

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/keys/key_set.hpp"

namespace duckseal {

constexpr size_t kLargestExternalMaterial = size_t{64} << 20U;

/// The ring lacks the key, or holds another under its id.
class KeyUnavailable : public Error {
 public:
  using Error::Error;
};

/// The data key was found, but does not authenticate the bytes.
class WrongKey : public KeyUnavailable {
 public:
  using KeyUnavailable::KeyUnavailable;
};

struct KeyMaterial {
  /// The id of the master key, or of the data key itself. Empty when the file names no key.
  std::string id;
  /// Empty for a direct key.
  std::string wrapped_dek;
  /// Both set with double wrapping only.
  std::string kek_id;
  std::string wrapped_kek;
  /// The entry in the file's external key material, if that is where it was found.
  std::string reference;

  static KeyMaterial Direct(std::string id) { return {std::move(id), {}, {}, {}, {}}; }
  bool IsDirect() const { return wrapped_dek.empty(); }
  /// What the master key itself wraps.
  WrappedKey UnderMaster() const { return {id, wrapped_kek.empty() ? wrapped_dek : wrapped_kek}; }
  /// As `key_metadata` that needs no external file.
  std::string Serialize(bool is_footer_key) const;
};

/// Reads `_KEY_MATERIAL_FOR_<name>.json`, or gives nothing if there is no such file.
using ExternalMaterial = std::function<std::optional<std::string>()>;

/// The entry of the external key material that `key_metadata` points to, if it does.
std::optional<std::string> ExternalReference(Bytes key_metadata);
std::string ExternalMaterialPath(const std::string& parquet_path);

/// Parses the key metadata of one file, and reads its external material at most once.
class MaterialParser {
 public:
  explicit MaterialParser(ExternalMaterial external = nullptr) : external_(std::move(external)) {}
  KeyMaterial Parse(Bytes key_metadata);

 private:
  const std::string& External(const std::string& reference);

  ExternalMaterial external_;
  std::optional<std::map<std::string, std::string>> entries_;
};

/// Finds the data key for which `fits` is true: the named one, or any in the ring if none is named. In the second
/// case `material.id` is set to the id of the key that fits.
SharedSecret FindDataKey(const KeySet& keys, KeyMaterial& material, const std::function<bool(const Secret&)>& fits);

/// Wraps data keys doubly, with one key-encryption key for each master key. Safe for several threads.
class KeyWrapper {
 public:
  KeyMaterial Wrap(const KeySet& keys, const std::string& master_id, const Secret& data_key);

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<std::string, SharedSecret>> keks_;
};

}  // namespace duckseal

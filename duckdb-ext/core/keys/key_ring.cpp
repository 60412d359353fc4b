#include "core/keys/key_ring.hpp"

#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal {
namespace {

/// Returns whether a key was replaced by a different one.
template <class Map>
bool Merge(Map& into, const Map& added) {
  bool replaced = false;
  for (const auto& [id, key] : added) {
    SharedSecret& slot = into[id];
    replaced = replaced || (slot && !(*slot == *key));
    slot = key;
  }
  return replaced;
}

size_t EraseMaster(std::map<WrappedKey, SharedSecret>& keys, const std::string& id) {
  const size_t before = keys.size();
  keys.erase(keys.lower_bound({id, ""}), keys.lower_bound({id + '\0', ""}));
  return before - keys.size();
}

}  // namespace

std::string Fingerprint(const Secret& key) {
  constexpr Bytes kDomain = "duckseal key fingerprint";
  Secret input(kDomain.size() + key.Size());
  kDomain.copy(input.Data(), kDomain.size());
  key.Reveal().copy(input.Data() + kDomain.size(), key.Size());
  return Hex(Sha256(input.Reveal()).substr(0, 8));
}

KeyRing::Snapshot KeyRing::Current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void KeyRing::Add(const KeySet& added) {
  const std::lock_guard lock(mutex_);
  KeySet keys = *current_.keys;
  const bool replaced_key = Merge(keys.keys, added.keys);
  const bool replaced_unwrapped = Merge(keys.unwrapped, added.unwrapped);
  Merge(keys.unwrapped, added.wrapping);  // What is written can be read back.
  Merge(keys.wrapping, added.wrapping);
  Publish(std::move(keys), replaced_key || replaced_unwrapped);
}

bool KeyRing::Remove(const std::string& id) {
  const std::lock_guard lock(mutex_);
  KeySet keys = *current_.keys;
  const bool found = keys.keys.erase(id) + EraseMaster(keys.unwrapped, id) + EraseMaster(keys.wrapping, id) > 0;
  if (found) Publish(std::move(keys), true);
  return found;
}

void KeyRing::Publish(KeySet keys, bool revoked) {
  if (revoked) ++revocations_;
  current_ = {std::make_shared<const KeySet>(std::move(keys)), current_.generation + 1, revocations_};
}

}  // namespace duckseal

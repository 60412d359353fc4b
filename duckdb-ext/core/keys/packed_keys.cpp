#include "core/keys/packed_keys.hpp"

#include "core/base/text.hpp"
#include "core/crypto/aes.hpp"

namespace duckseal {
namespace {

enum class Kind : uint8_t { kLocal = 1, kUnwrapped = 2, kWrapping = 3 };

[[noreturn]] void RefuseAsMalformed() {
  throw Error("the keys are malformed. Use the same release of duckseal on both sides");
}

Bytes Take(Bytes& rest, size_t size) {
  if (size > rest.size()) RefuseAsMalformed();
  const Bytes taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

Bytes TakeSized(Bytes& rest) { return Take(rest, LoadBigEndian<uint32_t>(Take(rest, sizeof(uint32_t)))); }

/// Returns false for an entry that makes no sense, or that is there already.
bool Insert(KeySet& set, Kind kind, const WrappedKey& name, const SharedSecret& key) {
  if (name.master_id.empty() || Printable(name.master_id) != name.master_id) return false;
  if (name.ciphertext.empty() != (kind == Kind::kLocal)) return false;
  switch (kind) {
    case Kind::kLocal:
      return set.keys.emplace(name.master_id, key).second;
    case Kind::kUnwrapped:
      return set.unwrapped.emplace(name, key).second;
    case Kind::kWrapping:
      return set.wrapping.emplace(name, key).second;
  }
  return false;
}

}  // namespace

KeySet UnpackKeys(Bytes packed) {
  if (Take(packed, kPackedKeysMagic.size()) != kPackedKeysMagic) RefuseAsMalformed();
  KeySet set;
  while (!packed.empty()) {
    const auto kind = static_cast<Kind>(Take(packed, 1)[0]);
    const Bytes id = TakeSized(packed);
    const Bytes ciphertext = TakeSized(packed);
    const Bytes key = TakeSized(packed);
    if (!IsAesKeySize(key.size())) {
      throw Error("a key has " + std::to_string(key.size() * 8) + " bits; AES needs 128, 192 or 256");
    }
    if (!Insert(set, kind, {std::string(id), std::string(ciphertext)}, Share(Secret(key)))) RefuseAsMalformed();
  }
  return set;
}

}  // namespace duckseal

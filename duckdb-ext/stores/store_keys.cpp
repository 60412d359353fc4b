#include "stores/store_keys.hpp"

#include <link.h>

#include "core/crypto/encoding.hpp"
#include "core/crypto/hmac.hpp"

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

namespace duckseal::stores {
namespace {

constexpr size_t kTagBytes = 16;

/// The notes of this library, among which the linker has put a hash of all its code.
std::string OwnBuild() {
  const char* const start = reinterpret_cast<const char*>(&__ehdr_start);
  const auto* const segments = reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff);
  std::string notes;
  for (size_t i = 0; i < __ehdr_start.e_phnum; i++) {
    if (segments[i].p_type == PT_NOTE) notes.append(start + segments[i].p_vaddr, segments[i].p_memsz);
  }
  return notes;
}

void MixIn(Secret& state, const KeySet& keys, const std::string& key_metadata) {
  KeyMaterial material = MaterialParser().Parse(key_metadata);
  if (material.id.empty()) throw Error("the catalog names no key for one of its files");
  state = Hmac(state).Of(FindDataKey(keys, material, [](const Secret&) { return true; })->Reveal());
}

}  // namespace

StoreKeys::StoreKeys(SharedSecret owners_secret)
    : secret_(owners_secret ? std::move(owners_secret) : Share(Secret(Bytes("no owner's secret")))) {}

Secret StoreKeys::Derive(Bytes purpose, Bytes text) const {
  std::string message;
  AppendField(message, purpose);
  AppendField(message, text);
  return Hmac(*secret_).Of(message);
}

std::string StoreKeys::RealmOf(const Catalog& catalog) const {
  return Hex(Derive("store realm", catalog.id).Reveal().substr(0, kTagBytes));
}

std::string StoreKeys::SubjectOf(Bytes origin) const {
  return Hex(Derive("store subject", origin).Reveal().substr(0, kTagBytes));
}

StoreLabel StoreKeys::LabelOf(Bytes origin, const Catalog& catalog, const std::set<std::string>& tables) const {
  StoreLabel label{RealmOf(catalog), SubjectOf(origin), catalog.revision, {}, {}, 0};
  for (const std::string& table : tables) label.purges[TableTag(catalog.id, table)] = catalog.tables.at(table).purged;
  return label;
}

Secret StoreKeys::KeyOf(Bytes contents, const Catalog& catalog, const std::set<std::string>& tables,
                        const KeySet& keys) const {
  std::string text;
  AppendField(text, OwnBuild());
  AppendField(text, contents);
  Secret state = Derive("store key", text);
  for (const std::string& table : tables) {
    state = Hmac(state).Of(catalog.tables.at(table).salt);
    for (const auto& [path, file] : catalog.tables.at(table).files) {
      MixIn(state, keys, file.keys.footer);
      for (const auto& [ordinal, key_metadata] : file.keys.columns) {
        if (const auto* granted = std::get_if<std::string>(&key_metadata)) MixIn(state, keys, *granted);
      }
    }
  }
  return state;
}

}  // namespace duckseal::stores

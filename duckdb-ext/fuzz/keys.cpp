// Key files, packed keys, key material, the catalog's header and duckseal_write_keys.

#include "core/dataset/catalog.hpp"
#include "core/keys/key_file.hpp"
#include "core/keys/packed_keys.hpp"
#include "core/parquet/write_keys.hpp"
#include "fuzz/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  const Bytes input = fuzz::Input(data, size);
  const KeySet keys = fuzz::TestKeys();
  const auto unwrap = [&](Bytes key_metadata) {
    KeyMaterial material = MaterialParser([&] { return std::string(input); }).Parse(key_metadata);
    FindDataKey(keys, material, [](const Secret&) { return true; });
  };
  const std::vector<std::function<void()>> parsers = {
      [&] { ParseKeyFile(input); },
      [&] { UnpackKeys(input); },
      [&] { parquet::WriteKeys::Parse(input); },
      [&] { Catalog::Open(input, keys, ""); },
      [&] { unwrap(input); },
      [&] { unwrap(R"({"keyMaterialType":"PKMT1","internalStorage":false,"keyReference":"footerKey"})"); },
  };
  for (const auto& parse : parsers) {
    try {
      parse();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
  return 0;
}

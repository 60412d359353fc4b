#include "core/dataset/catalog.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog_json.hpp"
#include "core/dataset/stored_ranges.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

constexpr Bytes kFormat = "duckseal catalog ";
constexpr Bytes kVersionLine = "duckseal catalog 1\n";

/// The two lines before the ciphertext, which are also its AAD.
Bytes HeaderOf(Bytes stored) {
  if (!StartsWith(stored, kFormat)) throw Damaged("it is not a duckseal catalog");
  if (!StartsWith(stored, kVersionLine)) throw Error("its format version is unknown; upgrade duckseal");
  const size_t end = stored.find('\n', kVersionLine.size());
  if (end == Bytes::npos) throw Damaged("it ends too early");
  return stored.substr(0, end + 1);
}

}  // namespace

KeyMaterial CatalogKeyMaterial(Bytes stored) {
  KeyMaterial material = MaterialParser().Parse(HeaderOf(stored).substr(kVersionLine.size()));
  if (material.IsDirect()) throw Damaged("its key material is malformed");
  return material;
}

std::string UnsealCatalog(Bytes stored, const KeySet& keys) {
  const Bytes header = HeaderOf(stored);
  KeyMaterial material = CatalogKeyMaterial(stored);
  const SharedSecret key = FindDataKey(keys, material, [](const Secret&) { return true; });
  auto json = Gcm(*key).Open(stored.substr(header.size()), header);
  if (!json) throw Damaged("it fails authentication");
  return std::move(*json);
}

std::string SealCatalog(Bytes json, const std::string& master_id, const KeySet& keys, KeyWrapper& wrapper) {
  const Secret key = RandomKey();
  const std::string header = std::string(kVersionLine) + wrapper.Wrap(keys, master_id, key).Serialize(true) + "\n";
  return header + Gcm(key).Seal(json, header);
}

Catalog::File ParseCatalogFile(const Json& entry) {
  const auto prefix = FromHex(entry.at("aad_prefix").get<std::string>());
  if (!prefix) throw Damaged("an AAD prefix in the catalog is not hex");
  Catalog::File file{entry.at("identity"), std::string(prefix->Reveal()), {entry.at("footer_key"), {}}};
  for (const auto& [ordinal, material] : entry.at("column_keys").items()) {
    file.keys.columns[std::stoul(ordinal)] = material.get<std::string>();
  }
  return file;
}

Catalog::Table ParseCatalogTable(const Json& entry, uint64_t revision) {
  Catalog::Table table;
  for (const Json& column : entry.at("columns")) {
    table.columns.push_back(column.at("name"));
    table.types[column.at("name")] = column.at("type");
    if (column.at("partition").get<bool>()) table.partition_types[column.at("name")] = column.at("type");
  }
  table.folder = entry.at("folder");
  table.column_keys = entry.at("column_keys");
  table.union_by_name = entry.at("union_by_name");
  table.created = entry.value("created", uint64_t{0});
  table.since = entry.value("since", revision);
  const Json appended = entry.value("appended", Json::object());
  for (const Json& listed : entry.at("files")) {
    const std::string path = listed.at("path");
    const size_t number = table.files.size();
    Catalog::File& file = table.files[path] = ParseCatalogFile(listed);
    file.number = number;
    file.rows = listed.at("rows");
    file.appended = appended.value(path, uint64_t{0});
  }
  return table;
}

Catalog Catalog::Open(Bytes stored, const KeySet& keys, Bytes pinned_digest) {
  Catalog catalog;
  catalog.digest = Hex(Sha256(stored));
  if (!pinned_digest.empty() && Lower(pinned_digest) != catalog.digest) {
    throw Error(
        "its digest is " + catalog.digest + ", not the pinned " + Printable(pinned_digest) +
        ". The folder was rolled back or replaced, or the pin is out of date; ask the owner for the current digest");
  }
  try {
    const Json json = Json::parse(UnsealCatalog(stored, keys));
    catalog.id = json.at("id");
    catalog.revision = json.at("revision");
    for (const auto& [name, entry] : json.at("tables").items()) {
      Table& table = catalog.tables[name] = ParseCatalogTable(entry, catalog.revision);
      ReadRanges(entry.at("files"), keys, table);
    }
  } catch (const Json::exception&) {  // Its message would quote decrypted text.
    throw Damaged("its contents are malformed");
  }
  return catalog;
}

}  // namespace duckseal

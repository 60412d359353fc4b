#include "core/dataset/catalog.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog_document.hpp"
#include "core/dataset/catalog_json.hpp"
#include "core/dataset/stored_ranges.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

constexpr Bytes kFormat = "duckseal catalog ";
constexpr Bytes kFirstVersionLine = "duckseal catalog 1\n";
constexpr Bytes kVersionLine = "duckseal catalog 2\n";

/// The two lines before the ciphertext, which are also its AAD.
Bytes HeaderOf(Bytes stored) {
  CatalogVersion(stored);
  const size_t end = stored.find('\n', kVersionLine.size());
  if (end == Bytes::npos) throw Damaged("it ends too early");
  return stored.substr(0, end + 1);
}

}  // namespace

int CatalogVersion(Bytes stored) {
  if (StartsWith(stored, kVersionLine)) return 2;
  if (StartsWith(stored, kFirstVersionLine)) return 1;
  if (StartsWith(stored, kFormat)) throw Error("its format version is unknown; upgrade duckseal");
  throw Damaged("it is not a duckseal catalog");
}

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

Catalog::Table ParseCatalogTable(const Json& entry) {
  Catalog::Table table;
  for (const Json& column : entry.at("columns")) {
    table.columns.push_back(column.at("name"));
    table.types[column.at("name")] = column.at("type");
    if (column.at("partition").get<bool>()) table.partition_types[column.at("name")] = column.at("type");
    if (column.contains("comment")) table.column_comments[column.at("name")] = column.at("comment");
  }
  table.comment = entry.value("comment", "");
  for (const Json& term : entry.value("order", Json::array())) {
    table.order.push_back({term.at("column"), term.value("unit", "")});
  }
  table.folder = entry.at("folder");
  table.column_keys = entry.at("column_keys");
  table.union_by_name = entry.at("union_by_name");
  table.created = entry.at("created");
  table.since = entry.at("since");
  for (const Json& listed : entry.at("files")) {
    const std::string path = listed.at("path");
    const size_t number = table.files.size();
    Catalog::File& file = table.files[path] = ParseCatalogFile(listed);
    file.number = number;
    file.rows = listed.at("rows");
    file.came = listed.at("came");
  }
  return table;
}

Catalog ParseCatalog(const Json& document, const KeySet& keys) try {
  Catalog catalog;
  catalog.id = document.at("id");
  catalog.revision = document.at("revision");
  const Json& purged = document.at("purged");
  const Json salts = document.value("salts", Json::object());
  for (const auto& [name, entry] : document.at("tables").items()) {
    Catalog::Table& table = catalog.tables[name] = ParseCatalogTable(entry);
    table.purged = purged.value(name, uint64_t{0});
    table.salt = salts.value(name, "");
    ReadRanges(entry.at("files"), keys, table);
  }
  catalog.purges = purged.get<std::map<std::string, uint64_t>>();
  for (const uint64_t revision : purged) catalog.last_purge = std::max(catalog.last_purge, revision);
  return catalog;
} catch (const Json::exception&) {  // Its message would quote decrypted text.
  throw Damaged("its contents are malformed");
}

Catalog Catalog::Open(Bytes stored, const KeySet& keys, Bytes pinned_digest) {
  std::string digest = Hex(Sha256(stored));
  if (!pinned_digest.empty() && Lower(pinned_digest) != digest) {
    throw Error(
        "its digest is " + digest + ", not the pinned " + Printable(pinned_digest) +
        ". The folder was rolled back or replaced, or the pin is out of date; ask the owner for the current digest");
  }
  Catalog catalog = ParseCatalog(OpenCatalogDocument(stored, keys), keys);
  catalog.digest = std::move(digest);
  return catalog;
}

}  // namespace duckseal

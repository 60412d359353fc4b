#include "core/dataset/catalog_document.hpp"

#include <algorithm>

#include "core/base/json_depth.hpp"
#include "core/base/text.hpp"
#include "core/dataset/catalog.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

void RequireKnown(const Json& object, std::initializer_list<std::string_view> fields) {
  if (!object.is_object()) throw Damaged("its contents are malformed");
  for (const auto& field : object.items()) {
    if (std::find(fields.begin(), fields.end(), field.key()) != fields.end()) continue;
    throw Error("it has the field " + Quoted(field.key()) + ", which this release does not know; upgrade duckseal");
  }
}

void CheckFile(const Json& file) {
  RequireKnown(file, {"path", "rows", "identity", "aad_prefix", "footer_key", "column_keys", "ranges", "came"});
  if (!file.contains("ranges")) return;
  for (const Json& range : file.at("ranges")) {
    if (!range.is_array()) RequireKnown(range, {"key", "sealed"});
  }
}

void CheckTable(const Json& table) {
  RequireKnown(table, {"folder", "columns", "union_by_name", "spellings", "column_keys", "files", "sources", "created",
                       "order", "since", "comment"});
  for (const Json& term : table.value("order", Json::array())) RequireKnown(term, {"column", "unit"});
  for (const Json& column : table.at("columns")) RequireKnown(column, {"name", "type", "partition", "comment"});
  for (const Json& file : table.at("files")) CheckFile(file);
}

void Check(const Json& document) {
  RequireKnown(document, {"id", "revision", "key", "tables", "retired", "ancestors", "past", "purged", "salts", "log",
                          "renamings", "bundles", "padding"});
  for (const Json& bundle : document.value("bundles", Json::object())) RequireKnown(bundle, {"wrapped", "sealed"});
  for (const Json& table : document.at("tables")) CheckTable(table);
  for (const Json& version : document.at("past")) {
    RequireKnown(version, {"name", "table", "went", "until"});
    CheckTable(version.at("table"));
  }
  for (const Json& renaming : document.at("renamings")) RequireKnown(renaming, {"revision", "table", "names"});
  for (const Json& event : document.at("log")) {
    RequireKnown(event, {"revision", "time", "action", "table", "added", "changed", "removed"});
  }
}

/// Version 1 kept no earlier table, and had the revisions of only those files that were appended after `since`.
void MigrateFromVersion1(Json& document) {
  for (Json& table : document.at("tables")) {
    const uint64_t since = table.value("since", document.at("revision").get<uint64_t>());
    const Json appended = table.value("appended", Json::object());
    for (Json& file : table.at("files")) file["came"] = appended.value(file.at("path").get<std::string>(), since);
    table["since"] = since;
    table["created"] = table.value("created", uint64_t{0});
    table.erase("appended");
  }
  document["past"] = document["log"] = document["renamings"] = Json::array();
  document["purged"] = Json::object();
}

}  // namespace

Json OpenCatalogDocument(Bytes stored, const KeySet& keys) try {
  Json document = Json::parse(ShallowJson(UnsealCatalog(stored, keys)));
  if (CatalogVersion(stored) == 1) MigrateFromVersion1(document);
  Check(document);
  document.erase("padding");
  return document;
} catch (const Json::exception&) {  // Its message would quote decrypted text.
  throw Damaged("its contents are malformed");
}

}  // namespace duckseal

#include "core/dataset/stored_ranges.hpp"

#include <nlohmann/json.hpp>

#include "core/base/json_depth.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

constexpr const char* kFooterKey = "footer";

/// The data keys of one file, each unwrapped once.
class DataKeys {
 public:
  DataKeys(const Catalog::File& file, const KeySet& keys) : file_(file), keys_(keys) {}

  const parquet::DataKey& Named(const std::string& name) {
    const auto [known, is_new] = found_.try_emplace(name);
    parquet::DataKey& key = known->second;
    if (!is_new) return key;
    try {
      key.material = MaterialParser().Parse(MetadataOf(name));
      if (key.material.id.empty()) throw KeyUnavailable("a key has no name");
      key.secret = FindDataKey(keys_, key.material, [](const Secret&) { return true; });
    } catch (const Error& error) {
      key.problem = error.what();
    }
    return key;
  }

  /// No AAD of Parquet's has this form, and a rotation changes neither the identity nor the data keys.
  std::string AadOf(const std::string& column) const { return "duckseal range " + file_.identity + " " + column; }

 private:
  const std::string& MetadataOf(const std::string& name) const {
    if (name == kFooterKey) return file_.keys.footer;
    const auto listed = file_.keys.columns.find(ParseUnsigned(name).value_or(SIZE_MAX));
    if (listed == file_.keys.columns.end()) throw Damaged("a range is under a key that the catalog does not list");
    return std::get<std::string>(listed->second);
  }

  const Catalog::File& file_;
  const KeySet& keys_;
  std::map<std::string, parquet::DataKey> found_;
};

Bound ParseBound(const Json& bound) {
  if (bound.is_string()) return bound.get<std::string>();
  if (bound.is_number_float()) return bound.get<double>();
  return bound.get<int64_t>();
}

Range ParseRange(const Json& bounds) {
  if (bounds.empty()) return {Range::Kind::kOnlyNulls, {}, {}};
  return {Range::Kind::kBounded, ParseBound(bounds.at(0)), ParseBound(bounds.at(1))};
}

/// A query that needs the column says what is wrong with its key.
Range Unseal(const std::string& name, const Json& stored, DataKeys& keys, Catalog::ColumnRanges& column) {
  const parquet::DataKey& key = keys.Named(stored.at("key"));
  const auto sealed = FromBase64(stored.at("sealed").get<std::string>());
  const auto json = key.secret && sealed ? Gcm(*key.secret).Open(sealed->Reveal(), keys.AadOf(name)) : std::nullopt;
  if (!json) return {};
  if (stored.at("key") != kFooterKey) column.key_ids.insert(key.material.id);
  return ParseRange(Json::parse(ShallowJson(*json)));
}

}  // namespace

Json SealRanges(const Catalog::File& file, const Json& ranges, const KeySet& keys) {
  DataKeys data_keys(file, keys);
  Json stored = Json::object();
  for (const auto& [name, column] : ranges.items()) {
    const parquet::DataKey& key = data_keys.Named(column.at("key"));
    if (!key.secret) throw Error(key.problem);
    const std::string sealed = Gcm(*key.secret).Seal(column.at("range").dump(), data_keys.AadOf(name));
    stored[name] = {{"key", column.at("key")}, {"sealed", Base64(sealed)}};
  }
  return stored;
}

void ReadRanges(const Json& files, const KeySet& keys, Catalog::Table& table) {
  if (files.size() != table.files.size()) return;  // A file is listed twice, so the numbers do not tell them apart.
  std::map<std::string, Catalog::ColumnRanges> columns;
  for (const Json& listed : files) {
    if (!listed.contains("ranges")) continue;
    table.has_ranges = true;
    const Catalog::File& file = table.files.at(listed.at("path"));
    DataKeys data_keys(file, keys);
    for (const auto& [name, stored] : listed.at("ranges").items()) {
      Catalog::ColumnRanges& column = columns[name];
      column.of_files.resize(files.size());
      column.of_files.at(file.number) =
          stored.is_array() ? ParseRange(stored) : Unseal(name, stored, data_keys, column);
    }
  }
  for (auto& [name, column] : columns) {
    table.ranges[name] = std::make_shared<const Catalog::ColumnRanges>(std::move(column));
  }
}

}  // namespace duckseal

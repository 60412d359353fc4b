#include "core/kept/store_label.hpp"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/host_file.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

constexpr Bytes kVersionLine = "duckseal store 1\n";
constexpr uint32_t kLargestLabel = uint32_t{1} << 20U;

}  // namespace

std::string TableTag(const std::string& dataset_id, const std::string& table) {
  std::string text;
  AppendField(text, dataset_id);
  AppendField(text, table);
  return Hex(Sha256(text).substr(0, 16));
}

PurgesByTag ByTag(const std::string& dataset_id, const std::map<std::string, uint64_t>& purges) {
  PurgesByTag by_tag;
  for (const auto& [table, revision] : purges) by_tag[TableTag(dataset_id, table)] = revision;
  return by_tag;
}

bool StoreLabel::IsFromBefore(const PurgesByTag& latest) const {
  return std::any_of(purges.begin(), purges.end(), [&](const auto& own) {
    const auto found = latest.find(own.first);
    return found != latest.end() && found->second > own.second;
  });
}

std::string StoreLabel::Serialize() const {
  const std::string json =
      Json{{"realm", realm}, {"subject", subject}, {"revision", revision}, {"purges", purges}, {"parts", parts}}.dump();
  std::string bytes(kVersionLine);
  Append(bytes, time);
  Append<uint32_t>(bytes, json.size());
  return bytes + json;
}

std::optional<StoreLabel> StoreLabel::Read(const std::string& path) try {
  HostFile file(path, O_RDONLY | O_NONBLOCK);  // Or a pipe of that name would never open.
  const std::string start = file.ReadString(kVersionLine.size() + sizeof time + sizeof kLargestLabel, 0);
  const auto size = Load<uint32_t>(start, kVersionLine.size() + sizeof time);
  if (Bytes(start).substr(0, kVersionLine.size()) != kVersionLine || size > kLargestLabel) return std::nullopt;
  const Json json = Json::parse(file.ReadString(size, start.size()));
  return StoreLabel{json.at("realm"),  json.at("subject"), json.at("revision"),
                    json.at("purges"), json.at("parts"),   Load<int64_t>(start, kVersionLine.size())};
} catch (const Damaged&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace duckseal

#include "server/custody/approval.hpp"

#include "core/crypto/hmac.hpp"
#include "core/keys/key_material.hpp"

namespace duckseal::custody {
namespace {

using roles::ReadableData;

/// Each party names its keys as it likes, so the same id may mean two. A data key gets one that starts with its party.
void UnwrapKeys(const std::string& party, ReadableData& data, Catalog::Table& table) {
  KeySet data_keys;
  const auto unwrap = [&](std::string& key_metadata) {
    KeyMaterial material = MaterialParser().Parse(key_metadata);
    if (material.id.empty()) throw Error("the catalog names no key for one of its files");
    SharedSecret key = FindDataKey(data.keys, material, [](const Secret&) { return true; });
    key_metadata = party + "/" + Fingerprint(*key);
    data_keys.keys[key_metadata] = std::move(key);
  };
  for (auto& [path, file] : table.files) {
    unwrap(file.keys.footer);
    for (auto& [ordinal, key_metadata] : file.keys.columns) {
      if (auto* granted = std::get_if<std::string>(&key_metadata)) unwrap(*granted);
    }
  }
  data.keys = std::move(data_keys);
}

void DropFilesAfter(uint64_t revision, Catalog::Table& table) {
  for (auto file = table.files.begin(); file != table.files.end();) {
    file = file->second.came > revision ? table.files.erase(file) : std::next(file);
  }
}

/// No role's name has a null byte, so this is no role's key.
SharedSecret Derived(const Secret& secret, const std::string& purpose) {
  return Share(Hmac(secret).Of('\0' + purpose));
}

SharedSecret Combined(const Approvals& approvals, SharedSecret Approval::* share) {
  Secret combined;
  for (const auto& approval : approvals) combined = Hmac(*(*approval.second.*share)).Of(combined.Reveal());
  return Share(std::move(combined));
}

/// Gives `definition` the pins of its tables, and returns those.
std::shared_ptr<const ReadableData> DataFor(roles::OwnerSql& definition, const Approvals& approvals) {
  auto data = std::make_shared<ReadableData>();
  data->catalog.id = approvals.begin()->second->agreement.id;
  for (const std::string& name : definition.reads.tables) {
    const Approval& approval = *approvals.at(name.substr(0, name.find('.')));
    const ReadableData& part = approval.tables.at(name);
    data->catalog.tables[name] = part.catalog.tables.begin()->second;
    data->keys.keys.insert(part.keys.keys.begin(), part.keys.keys.end());
    if (approval.pins.count(name) > 0) definition.pins[name] = approval.pins.at(name);
    // An agreement has no revisions to withdraw. With other terms, it loses its sessions and its stores at once.
    definition.written += approval.purges;
  }
  return data;
}

}  // namespace

Approval::Approval(const PolicyApproval& approved, const Source& source)
    : agreement(approved.agreement), right(approved.right) {
  if (!source.pseudonym_key) throw Error("the key for pseudonyms is missing");
  pseudonym_share = Derived(*source.pseudonym_key, agreement.id);
  store_share = Derived(*source.store_secret, agreement.id);
  const Agreement::Party& own = agreement.parties.at(source.party);
  for (const std::string& name : own.tables) {
    ReadableData data(source.catalog, source.keys, agreement.id, {{name}, approved.keys},
                      ReadableData::Others::kLocked);
    Catalog::Table& table = data.catalog.tables.at(name);
    if (own.revision) DropFilesAfter(*own.revision, table);
    UnwrapKeys(source.party, data, table);
    table.party = source.party;
    table.dataset_folder = source.dataset_folder;
    Append(purges, std::exchange(table.purged, 0));

    const std::string joint_name = source.party + "." + name;
    tables[joint_name] = std::move(data);
    if (own.digests.count(name) > 0) pins[joint_name] = {Derived(*source.store_secret, "pin"), own.digests.at(name)};
  }
}

std::shared_ptr<const roles::Grant> JointGrant(const Approvals& approvals) {
  const Agreement& agreement = approvals.begin()->second->agreement;
  const SharedSecret pseudonym_key = Combined(approvals, &Approval::pseudonym_share);
  const stores::StoreKeys store_keys(Combined(approvals, &Approval::store_share));
  const auto grant_each = [&](const std::map<std::string, roles::OwnerSql>& named) {
    roles::GrantedSqlByName granted;
    for (const auto& [name, agreed] : named) {
      roles::OwnerSql definition = agreed;
      std::shared_ptr<const ReadableData> data = DataFor(definition, approvals);
      granted.try_emplace(name, std::move(definition), std::move(data), pseudonym_key, store_keys);
    }
    return granted;
  };
  return std::make_shared<roles::Grant>(agreement.id, grant_each(agreement.rights.views),
                                        grant_each(agreement.rights.queries));
}

}  // namespace duckseal::custody

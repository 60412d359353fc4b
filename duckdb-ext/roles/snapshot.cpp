#include "roles/snapshot.hpp"

#include <algorithm>

#include "base/sql_error.hpp"
#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "crypto/openssl.hpp"

namespace duckseal::roles {

/// A store, as one of the instance's databases for as long as a snapshot has it.
class Snapshot::AttachedStore {
 public:
  AttachedStore(OwnInstance& instance, resident::Store store) : instance_(instance), store_(std::move(store)) {
    store_.name = "resident_" + Hex(RandomBytes(8));  // An earlier snapshot may still have the same one attached.
    cxx::Connection connection = instance_.Connect();
    Run(connection, store_.Offer(instance_.State().stores, store_.name));
  }

  ~AttachedStore() {
    instance_.State().stores.Remove(store_.Path());
    try {
      cxx::Connection connection = instance_.Connect();
      Run(connection, "DETACH " + store_.name);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory; it goes with the instance
    }
  }

  AttachedStore(const AttachedStore&) = delete;
  AttachedStore& operator=(const AttachedStore&) = delete;

  std::string Query() const { return "FROM " + store_.RelationIn(store_.name); }

 private:
  OwnInstance& instance_;
  resident::Store store_;
};

Snapshot::Snapshot(OwnInstance& instance, const std::string& folder, const Grant& grant, const Snapshot* earlier)
    : instance_(instance) {
  auto catalog = std::make_shared<Catalog>(grant.catalog);
  catalog->digest = grant.Digest();  // Views of files are cached by it, and they depend on all of the grant.
  catalog_ = std::move(catalog);
  for (const std::string& table : grant.resident) {
    resident_[table].contents = resident::Contents(*catalog_, table).Digest();
  }
  if (earlier != nullptr) {
    const std::lock_guard lock(earlier->mutex_);
    for (const auto& [table, before] : earlier->resident_) {
      const auto now = resident_.find(table);
      if (now != resident_.end() && now->second.contents == before.contents) now->second.store = before.store;
    }
  }
  edition_ = instance_.State().datasets.AddEdition({folder, catalog_});
}

Snapshot::~Snapshot() { instance_.State().datasets.RemoveEdition(edition_); }

void Snapshot::Require(const Selection& selection) const {
  if (selection.revision > catalog_->revision) {
    throw SqlError("57P03", "duckseal_revision is " + std::to_string(*selection.revision) +
                                ", and this transaction has only revision " + std::to_string(catalog_->revision) +
                                ". Try again in a new one, later or on another replica");
  }
  const auto is_sharded = [&](const auto& table) { return Lower(table.first) == Lower(selection.shard->table); };
  if (selection.shard && std::none_of(catalog_->tables.begin(), catalog_->tables.end(), is_sharded)) {
    throw SqlError("42P01", "duckseal_shard names the table " + Quoted(selection.shard->table) +
                                ", which does not exist. Write its name without quotes or a schema");
  }
}

std::optional<std::string> Snapshot::StoreOf(const std::string& table) const {
  const std::lock_guard lock(mutex_);
  const auto found = resident_.find(table);
  if (found == resident_.end() || !found->second.store) return std::nullopt;
  return found->second.store->Query();
}

std::string Snapshot::QueryOf(const std::string& table, const Selection& selection) const {
  Require(selection);
  const uint64_t revision = selection.revision.value_or(catalog_->revision);
  const auto found = catalog_->tables.find(table);
  if (found == catalog_->tables.end()) {
    throw SqlError("42P01", "table " + Quoted(table) + " is not in the revision that this transaction reads");
  }
  const Catalog::Table& entry = found->second;
  if (revision < entry.since) {
    throw SqlError("72000", "table " + Quoted(table) + " cannot be read at revision " + std::to_string(revision) +
                                ", since it was made or changed at revision " + std::to_string(entry.since) +
                                ". Set duckseal_revision to that or a later one");
  }
  const bool is_sharded = selection.shard && Lower(selection.shard->table) == Lower(table);
  const auto is_later = [&](const auto& file) { return file.second.appended > revision; };
  if (is_sharded || std::any_of(entry.files.begin(), entry.files.end(), is_later)) {
    const Shard shard = is_sharded ? *selection.shard : Shard();
    return Datasets::TableQuery(*catalog_, table, edition_, SelectFiles(entry, revision, shard));
  }
  return StoreOf(table).value_or(Datasets::TableQuery(*catalog_, table, edition_));
}

bool Snapshot::SwitchTo(const resident::Store& store) {
  const auto found = resident_.find(store.table);
  if (found == resident_.end() || found->second.contents != store.contents.Digest()) return false;
  if (StoreOf(store.table)) return true;
  auto attached = std::make_shared<const AttachedStore>(instance_, store);
  const std::lock_guard lock(mutex_);
  found->second.store = std::move(attached);
  return true;
}

}  // namespace duckseal::roles

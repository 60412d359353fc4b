#include "server/keeper.hpp"

#include <fcntl.h>

#include <algorithm>

#include "allocators/routed_heap.hpp"
#include "base/text.hpp"

namespace duckseal::server {
namespace {

Catalog ReadCatalog(const std::string& dataset, const KeySet& keys, const std::string& digest) try {
  HostFile file(dataset + "/" + kCatalogName, O_RDONLY);
  if (file.Size() > kLargestCatalog) throw Damaged("it is larger than 1 GiB");
  return Catalog::Open(file.ReadString(file.Size(), 0), keys, digest);
} catch (const Error& error) {
  throw Error(std::string("the server's copy of the catalog is not yours: ") + error.what());
}

}  // namespace

Keeper::Seat::Seat(Keeper& keeper, Link& client, const std::string& certificate)
    : link(client), fingerprint(certificate), cancel_key(std::string(1, '\1') + RandomBytes(7)), keeper_(keeper) {
  const std::lock_guard lock(keeper.mutex_);
  if (!keeper.is_unlocked_)
    throw SqlError("57P03", "the server is locked. Ask the data owner to run `duckseal owner unlock`");
  const auto known = keeper.users_.find(certificate);
  if (known == keeper.users_.end())
    throw SqlError("28000", "your certificate is not in the policy. Ask the data owner to add you and unlock again");
  user = known->second;
  const auto loaded = keeper.roles_.find(user.role);
  if (loaded == keeper.roles_.end())
    throw SqlError("57P03", "your role's data are not loaded. Try again in a moment, or ask the data owner");
  if (keeper.seats_.size() >= keeper.config_.max_connections)
    throw SqlError("53300", "the server has all the connections that it allows. Try again later");
  role = loaded->second.get();
  keeper.seats_.insert(this);
}

Keeper::Seat::~Seat() {
  const std::lock_guard lock(keeper_.mutex_);
  keeper_.seats_.erase(this);
  keeper_.seat_left_.notify_all();
}

void Keeper::Mark::Check(const char* what, uint64_t new_revision, const std::string& new_digest) const {
  if (new_revision > revision || (new_revision == revision && new_digest == digest)) return;
  throw Error(std::string("the server has seen revision ") + std::to_string(revision) + " of the " + what +
              ", and this is " +
              (new_revision < revision ? "the older revision " + std::to_string(new_revision)
                                       : "another with the same number") +
              ". It never goes back; use your latest copy");
}

template <class Condition>
void Keeper::Dismiss(std::unique_lock<std::mutex>& lock, const char* why, const Condition& must_go) {
  for (const Seat* seat : seats_) {
    if (must_go(seat)) seat->link.End({"57P01", why});
  }
  seat_left_.wait(lock, [&] { return std::none_of(seats_.begin(), seats_.end(), must_go); });
}

void Keeper::Unlock(Policy policy, const KeySet& keys, SharedSecret audit_key) {
  const std::lock_guard one_at_a_time(owner_mutex_);
  if (policy.roles.size() > config_.max_roles) {
    throw Error("the policy has " + std::to_string(policy.roles.size()) +
                " roles, and this deployment was planned for " + std::to_string(config_.max_roles) +
                ". Merge roles, or have the operator raise max_roles");
  }
  const Catalog catalog = ReadCatalog(config_.dataset, keys, policy.catalog_digest);
  if (!dataset_id_.empty() && catalog.id != dataset_id_)
    throw Error("this is another dataset than before. Have the server restarted");
  catalog_mark_.Check("dataset", catalog.revision, catalog.digest);
  policy_mark_.Check("policy", policy.revision, policy.digest);
  std::map<std::string, Grant> grants;
  for (const auto& role : policy.roles) grants.emplace(role.first, Grant(catalog, keys, policy, role.first));

  audit_.SetKey(std::move(audit_key));
  audit_.Record({{"event", "unlock"}, {"catalog", catalog.digest}, {"policy", std::to_string(policy.revision)}});
  dataset_id_ = catalog.id;
  catalog_mark_ = {catalog.revision, catalog.digest};
  policy_mark_ = {policy.revision, policy.digest};

  // A role that changes is dropped before its successor is built, since the plan has no room for both.
  std::unique_lock lock(mutex_);
  std::map<const Role*, std::unique_ptr<Role>> retired;
  for (auto role = roles_.begin(); role != roles_.end();) {
    const auto grant = grants.find(role->first);
    if (grant != grants.end() && grant->second.Digest() == role->second->Digest()) {
      grants.erase(grant);
      ++role;
    } else {
      const Role* address = role->second.get();
      retired[address] = std::move(role->second);
      role = roles_.erase(role);
    }
  }
  users_ = std::move(policy.users);
  is_unlocked_ = true;
  Dismiss(lock, "terminating connection because the data owner changed your role, your data or your access",
          [&](const Seat* seat) {
            const auto user = users_.find(seat->fingerprint);
            return retired.count(seat->role) > 0 || user == users_.end() || !(user->second == seat->user);
          });
  lock.unlock();
  retired.clear();

  std::vector<std::string> failures;
  for (auto& [name, grant] : grants) {
    try {
      auto role = std::make_unique<Role>(config_, std::move(grant));
      const std::lock_guard publishing(mutex_);
      roles_[name] = std::move(role);
    } catch (const std::exception& error) {
      failures.push_back("role " + Quoted(name) + " is unavailable: " + error.what());
    }
  }
  if (!failures.empty()) throw Error("the server has the keys and the new policy, but " + Join(failures, "; "));
}

void Keeper::Lock() {
  const std::lock_guard one_at_a_time(owner_mutex_);
  std::unique_lock lock(mutex_);
  const bool was_unlocked = std::exchange(is_unlocked_, false);
  users_.clear();
  Dismiss(lock, "terminating connection because the server is being locked", [](const Seat*) { return true; });
  auto roles = std::exchange(roles_, {});
  lock.unlock();
  routed_heap::WipeOnFree(true);
  roles.clear();
  routed_heap::WipeOnFree(false);
  try {
    if (was_unlocked) audit_.Record({{"event", "lock"}});
  } catch (const SqlError&) {  // NOLINT(bugprone-empty-catch): a full disk must not keep the keys alive
  }
  audit_.SetKey(nullptr);
}

void Keeper::Cancel(Bytes cancel_key) {
  const std::lock_guard lock(mutex_);
  for (const Seat* seat : seats_) {
    if (Secret(cancel_key) == Secret(Bytes(seat->cancel_key))) seat->link.Cancel();
  }
}

}  // namespace duckseal::server

#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/audit.hpp"
#include "server/link.hpp"
#include "server/role.hpp"

namespace duckseal::server {

/// Holds all that the owner has handed over, and lets analysts in under the owner's policy.
class Keeper {
 public:
  /// An analyst's place in a role. The role outlives it.
  class Seat {
   public:
    Seat(Keeper& keeper, Link& link, const std::string& fingerprint);
    ~Seat();
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;

    Link& link;
    const std::string fingerprint;
    Policy::User user;
    Role* role = nullptr;
    /// A made-up process id and a secret, which a cancel request has to repeat.
    const std::string cancel_key;

   private:
    Keeper& keeper_;
  };

  Keeper(const Config& config, const std::string& instance) : config_(config), audit_(config.audit, instance) {}

  /// Analysts whose role or data change are disconnected.
  void Unlock(Policy policy, const KeySet& keys, SharedSecret audit_key);
  /// Ends every analyst's connection, and returns once the keys and every role's memory are gone.
  void Lock();
  void Cancel(Bytes cancel_key);
  AuditLog& Audit() { return audit_; }

 private:
  /// How far the owner has gone. It survives a lock, since nothing may go back.
  struct Mark {
    uint64_t revision = 0;
    std::string digest;

    void Check(const char* what, uint64_t new_revision, const std::string& new_digest) const;
  };

  template <class Condition>
  void Dismiss(std::unique_lock<std::mutex>& lock, const char* why, const Condition& must_go);

  const Config& config_;
  AuditLog audit_;

  /// Held for a whole owner's operation.
  std::mutex owner_mutex_;
  std::string dataset_id_;
  Mark catalog_mark_;
  Mark policy_mark_;

  std::mutex mutex_;
  std::condition_variable seat_left_;
  bool is_unlocked_ = false;
  std::map<std::string, Policy::User> users_;
  std::map<std::string, std::unique_ptr<Role>> roles_;
  std::set<const Seat*> seats_;
};

}  // namespace duckseal::server

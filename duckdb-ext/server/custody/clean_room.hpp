#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "server/custody/custodian.hpp"

namespace duckseal::custody {

/// Serves each agreement as a role, for as long as all its parties stand by the same terms. There is no ledger and no
/// vote: that is asked of the parties' custodians at each login and each statement.
///
/// Nothing of these roles reaches a party: not their faults, their sizes or their queries.
class CleanRoom {
 public:
  CleanRoom(const std::vector<Custodian*>& custodians, Capacity capacity, roles::RecentEngines& engines,
            bool is_preview);

  /// After a party's unlock.
  void Reconcile();
  /// After a party has taken something away.
  void DismissRecipients() { roles_.Dismiss(kAgreementEnded); }
  std::shared_ptr<const Login> LogIn(Interruptible& connection, const std::string& certificate, const std::string& id);
  /// Adds the agreements that name its party. Only a preview, which has samples, adds their faults too.
  void Report(Health& health) const;
  ServedRoles& ItsRoles() { return roles_; }

 private:
  /// By the agreement's id. Only those that stand at this moment.
  std::map<std::string, Approvals> AllApprovals() const;
  std::vector<std::string> WaitingFor(const Agreement& agreement) const;
  Admission Admitted() const;

  std::map<std::string, Custodian*> custodians_;
  const bool is_preview_;
  std::mutex reconcile_mutex_;
  ServedRoles roles_;
};

}  // namespace duckseal::custody

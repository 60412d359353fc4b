#include "server/custody/clean_room.hpp"

#include <algorithm>

#include "core/base/host_log.hpp"

namespace duckseal::custody {

CleanRoom::CleanRoom(const std::vector<Custodian*>& custodians, Capacity capacity, roles::RecentEngines& engines,
                     bool is_preview)
    : is_preview_(is_preview), roles_(std::move(capacity), engines) {
  for (Custodian* custodian : custodians) custodians_[custodian->Party()] = custodian;
}

std::map<std::string, Approvals> CleanRoom::AllApprovals() const {
  std::map<std::string, Approvals> all;
  for (const auto& [party, custodian] : custodians_) {
    for (const auto& [id, approval] : custodian->ItsApprovals()) {
      if (custodian->Approves(id, approval->agreement.digest)) all[id][party] = approval;
    }
  }
  return all;
}

std::vector<std::string> CleanRoom::WaitingFor(const Agreement& agreement) const {
  std::vector<std::string> parties;
  for (const auto& party : agreement.parties) {
    if (!custodians_.at(party.first)->Approves(agreement.id, agreement.digest)) parties.push_back(party.first);
  }
  return parties;
}

Admission CleanRoom::Admitted() const {
  Admission admission;
  for (const auto& [id, approvals] : AllApprovals()) {
    const Agreement& agreement = approvals.begin()->second->agreement;
    const auto has_same_terms = [&](const auto& other) { return other.second->agreement.digest == agreement.digest; };
    // Each party approves only what names it, so these are all that it names.
    if (approvals.size() != agreement.parties.size()) continue;
    if (!std::all_of(approvals.begin(), approvals.end(), has_same_terms)) continue;

    std::vector<const Custodian*> custodians;
    std::vector<Supervisor> supervisors;
    for (const auto& approval : approvals) {
      custodians.push_back(custodians_.at(approval.first));
      supervisors.push_back(custodians.back()->AsSupervisor());
    }
    const auto is_in_force = [custodians, id = id, digest = agreement.digest] {
      return std::all_of(custodians.begin(), custodians.end(),
                         [&](const Custodian* each) { return each->Approves(id, digest); });
    };
    try {
      auto grant = JointGrant(approvals);
      admission.roles[id] = {
          std::move(grant), std::make_shared<Supervision>(supervisors, is_in_force, is_preview_), {}};
    } catch (const std::out_of_range&) {  // Its SQL has a table that it does not list. The other agreements go on.
      continue;
    }
    for (const auto& [certificate, name] : agreement.recipients) admission.users[{certificate, id}] = {name, id, {}};
  }
  return admission;
}

void CleanRoom::Reconcile() {
  std::unique_lock one_at_a_time(reconcile_mutex_);
  ServedRoles::Replacement replacement;
  try {
    replacement = roles_.Replace(Admitted());
  } catch (const std::exception&) {  // The earlier grants may have rows that were erased since.
    replacement = roles_.Replace({});
    DismissRecipients();
    throw;
  }
  DismissRecipients();
  replacement.ended.clear();
  roles_.ExpectStores(nullptr);
  one_at_a_time.unlock();
  if (!roles_.Load().empty()) LogToHost("an agreement could not be served. Any party's next unlock tries again");
}

std::shared_ptr<const Login> CleanRoom::LogIn(Interruptible& connection, const std::string& certificate,
                                              const std::string& id) {
  const std::map<std::string, Approvals> all = AllApprovals();
  const auto found = all.find(id);
  const Agreement* agreement = found == all.end() ? nullptr : &found->second.begin()->second->agreement;
  if (agreement == nullptr || agreement->recipients.count(certificate) == 0) {
    throw SqlError(
        "28000",
        "no agreement with that id names your certificate here. Your copy of its file may differ " +
            std::string("from the parties', it may have expired, or no party has approved it and unlocked the server"));
  }
  if (const std::vector<std::string> parties = WaitingFor(*agreement); !parties.empty()) {
    throw SqlError("57P03", "the agreement is not in force. It is waiting for " + Join(parties, ", "));
  }
  if (!roles_.IsServing(id)) throw SqlError("57P03", "the agreement's views are being loaded. Try again in a moment");
  return roles_.LogIn(connection, certificate, id);
}

void CleanRoom::Report(Health& health) const {
  if (is_preview_) roles_.Report(health);
  for (const auto& [id, approvals] : AllApprovals()) {
    const auto own = approvals.find(health.party);
    const Agreement& agreement = (own == approvals.end() ? approvals.begin() : own)->second->agreement;
    if (agreement.parties.count(health.party) == 0) continue;
    std::vector<std::string> parties = WaitingFor(agreement);
    const bool is_served = parties.empty() && roles_.IsServing(id);
    health.agreements.push_back({id, std::move(parties), is_served});
  }
}

}  // namespace duckseal::custody

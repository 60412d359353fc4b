#include "server/parties.hpp"

#include <algorithm>

#include "allocators/allocation_guard.hpp"
#include "core/base/host_log.hpp"
#include "server/carried_release.hpp"

namespace duckseal::server {
namespace {

constexpr const char* kLeaseLapsed = "terminating connection because the data owner has not renewed the lease";
constexpr const char* kStartingAfresh =
    "terminating connection because another party has locked the server, which starts afresh. Connect again";

void LogNotCarried(const Party& party, const std::exception& error) {
  const bool is_ours = dynamic_cast<const Error*>(&error) != nullptr;
  LogToHost(party.custodian.Party() + " has to unlock the server again: " + (is_ours ? error.what() : "out of memory"));
}

}  // namespace

Parties::Parties(const Config& config, const attestation::InstanceKey& instance, std::vector<KeptParty> kept,
                 const Secret& carrying_key)
    : spill_folder_(config.capacity.resources.spill_folder), engines_(config.machine.roles) {
  custody::PartyList all_parties;
  for (const Config::Party& listed : config.parties) {
    all_parties[listed.name] = PartyCertificate(listed.certificate).Fingerprint();
  }
  std::vector<custody::Custodian*> custodians;
  for (const Config::Party& listed : config.parties) {
    KeptParty& own = kept.at(parties_.size());
    const int descriptor = own.carried_release;
    Party& party = parties_.emplace_back(config, listed, all_parties, instance, engines_, std::move(own));
    custodians.push_back(&party.custodian);
    all_roles_.push_back(&party.custodian.ItsRoles());
    try {
      if (descriptor >= 0) carried_.emplace_back(&party, OpenCarried(descriptor, carrying_key, listed.name));
    } catch (const std::exception& error) {
      LogNotCarried(party, error);
    }
  }
  if (config.PartyNames().empty()) return;
  clean_room_.emplace(custodians, config.CapacityOf({}), engines_, config.is_preview);
  all_roles_.push_back(&clean_room_->ItsRoles());
  for (Party& party : parties_) party.handler.Join(*clean_room_);
}

void Parties::OfferCertificatesIn(SSL_CTX* context) {
  const auto offer = [](SSL* connection, void* self) {
    const std::list<Party>& parties = static_cast<Parties*>(self)->parties_;
    const auto has_offered = [&](const Party& party) { return party.issued.OfferIfMeant(connection); };
    return std::all_of(parties.begin(), parties.end(), has_offered) ? 1 : 0;
  };
  SSL_CTX_set_cert_cb(context, offer, this);
}

/// Each release is in force before any request is taken. Opening its files may take long, and so has a thread.
void Parties::Start() {
  using allocation_guard::Purpose;
  for (Party& party : parties_) party.audit.CatchUp();
  for (const auto& [party, carried] : std::exchange(carried_, {})) {
    try {
      const allocation_guard::ScopedPurpose purpose(Purpose::kUnlock);
      party->custodian.Resume(custody::ParseUnlock(carried.request.Reveal()), carried);
      LogToHost(party->custodian.Party() + " has not locked the server, and is served again");
    } catch (const std::exception& error) {
      LogNotCarried(*party, error);
      continue;
    }
    party->threads.Run([this, &custodian = party->custodian] {
      try {
        const allocation_guard::ScopedPurpose purpose(Purpose::kUnlock);
        if (clean_room_) clean_room_->Reconcile();
        custodian.Load();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its status shows the roles that are behind
      }
    });
  }
}

Parties::Peer Parties::Recognise(const Socket& socket) {
  for (Party& party : parties_) {
    if (std::optional<PartyMember> member = party.certificate.Recognise(socket)) return {&party, std::move(*member)};
  }
  return {nullptr, {PartyMember::Kind::kUser, attestation::FingerprintOf(socket.PeerCertificate()), ""}};
}

/// Whoever asks for an agreement gets that or nothing, even if their own party has a role of its name.
std::shared_ptr<const custody::Login> Parties::LogIn(custody::Interruptible& connection, const Peer& peer,
                                                     const std::string& role) {
  const std::string& certificate = peer.member.certificate;
  if (clean_room_ && custody::Agreement::IsId(role)) return clean_room_->LogIn(connection, certificate, role);
  if (peer.party != nullptr) return peer.party->custodian.LogIn(connection, certificate, role);
  if (!clean_room_)
    throw SqlError("28000", "your certificate is not from this server's data owner. Ask them for access");
  throw SqlError("28000",
                 "your certificate is from none of this server's parties. If you are a recipient of an agreement, give "
                 "its file with --agreement");
}

bool Parties::Cancel(Bytes cancel_key) {
  return std::any_of(all_roles_.begin(), all_roles_.end(), [&](auto* roles) { return roles->Cancel(cancel_key); });
}

bool Parties::IsAnyReady() const {
  return std::any_of(parties_.begin(), parties_.end(), [](const Party& party) { return party.custodian.IsReady(); });
}

void Parties::EndWhatHasRunOut() {
  for (custody::ServedRoles* roles : all_roles_) roles->EndExpired();
  for (Party& party : parties_) {
    if (has_lapsed_ || !party.custodian.ItsLease().HasLapsed()) continue;
    has_lapsed_ = true;
    LogToHost("locking, as " + party.custodian.Title() + " has not renewed the lease");
    try {
      party.custodian.Lock({{"reason", "the lease lapsed"}}, kLeaseLapsed);
      party.audit.CatchUp();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the keys go all the same
    }
  }
}

bool Parties::HasLock() const {
  return has_lapsed_ ||
         std::any_of(parties_.begin(), parties_.end(), [](const Party& party) { return party.handler.IsLocked(); });
}

std::vector<KeptParty> Parties::HandOver(const Secret& carrying_key) {
  std::vector<int> descriptors;
  for (Party& party : parties_) {
    int& descriptor = descriptors.emplace_back(-1);
    try {
      const std::optional<custody::CarriedRelease> carried = party.custodian.HandOver();
      if (carried) descriptor = SealCarried(*carried, carrying_key, party.custodian.Party(), spill_folder_);
    } catch (const std::exception& error) {
      LogNotCarried(party, error);
    }
  }
  if (parties_.size() > 1) {
    for (custody::ServedRoles* roles : all_roles_) roles->Dismiss(kStartingAfresh);
  }
  std::vector<KeptParty> kept;
  for (Party& party : parties_) {
    kept.push_back({party.custodian.Seen(), party.custodian.Notes(), party.audit.Close(), party.issued.Pem(),
                    descriptors.at(kept.size())});
  }
  return kept;
}

void Parties::AnnounceDrain() {
  for (Party& party : parties_) party.handler.AnnounceDrain();
}

void Parties::Stop() {
  for (Party& party : parties_) {
    party.custodian.Lock({{"reason", "the server was stopped"}}, kBeingLocked);
    party.audit.CatchUp();
  }
  for (Party& party : parties_) party.handler.AnnounceStop();
}

}  // namespace duckseal::server

#pragma once

#include <list>
#include <optional>

#include "server/config.hpp"
#include "server/fresh_start.hpp"
#include "server/memory.hpp"
#include "server/owner_handler.hpp"
#include "server/thread_pool.hpp"

namespace duckseal::server {

/// All that a server has once for each party. Its only owner is a party too.
struct Party {
  Party(const Config& config, const Config::Party& listed, const custody::PartyList& all_parties,
        const attestation::InstanceKey& instance, roles::RecentEngines& engines, KeptParty kept)
      : certificate(listed.certificate),
        audit(config.AuditFolderOf(listed), instance.Name(), std::move(kept.audit)),
        custodian(listed.name, all_parties, config.CapacityOf(listed), engines, audit, std::move(kept.seen),
                  std::move(kept.notes)),
        issued(instance, listed.name),
        handler(custodian, issued),
        threads(config.owner_threads, BeginOwnerThread) {
    issued.Set(kept.issued_certificate);
  }

  const PartyCertificate certificate;
  audit::AuditLog audit;
  custody::Custodian custodian;
  IssuedCertificate issued;
  OwnerHandler handler;
  /// So that no party can keep another's lock waiting.
  ThreadPool threads;
};

/// The parties that a deployment measures, and what they have agreed on. Only the main thread calls it.
class Parties {
 public:
  /// Whoever has shown a certificate.
  struct Peer {
    /// Null for a stranger, who may still be a recipient of an agreement.
    Party* party = nullptr;
    PartyMember member;
  };

  Parties(const Config& config, const attestation::InstanceKey& instance, std::vector<KeptParty> kept,
          const Secret& carrying_key);

  void OfferCertificatesIn(SSL_CTX* context);
  /// Serves again what was carried through another party's lock.
  void Start();

  Peer Recognise(const Socket& socket);
  /// `role` may be empty.
  std::shared_ptr<const custody::Login> LogIn(custody::Interruptible& connection, const Peer& peer,
                                              const std::string& role);
  /// Returns whether a connection has that key.
  bool Cancel(Bytes cancel_key);
  bool IsAnyReady() const;
  /// Users, agreements and leases.
  void EndWhatHasRunOut();

  /// Whether a party has locked the server, or its lease has lapsed. The program then has to end.
  bool HasLock() const;
  /// Ends all connections of analysts, and returns what the next program is to have.
  std::vector<KeptParty> HandOver(const Secret& carrying_key);
  void AnnounceDrain();
  void Stop();

 private:
  const std::string spill_folder_;
  roles::RecentEngines engines_;
  std::list<Party> parties_;
  std::optional<custody::CleanRoom> clean_room_;
  /// Each party's, and those of the agreements.
  std::vector<custody::ServedRoles*> all_roles_;
  std::vector<std::pair<Party*, custody::CarriedRelease>> carried_;
  bool has_lapsed_ = false;
};

}  // namespace duckseal::server

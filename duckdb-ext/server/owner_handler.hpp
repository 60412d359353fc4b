#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "server/custody/clean_room.hpp"
#include "server/custody/owner_protocol.hpp"
#include "server/net/client_connection.hpp"
#include "server/net/issued_certificate.hpp"
#include "server/net/party_certificate.hpp"

namespace duckseal::server {

constexpr const char* kBeingLocked = "terminating connection because the server is being locked";

/// Carries out the requests of one party's owner, administrators and auditors. Each connection has a thread.
class OwnerHandler {
 public:
  OwnerHandler(custody::Custodian& custodian, IssuedCertificate& certificate)
      : custodian_(custodian), certificate_(certificate) {}

  /// For a server that has parties by name, before it listens.
  void Join(custody::CleanRoom& clean_room) { clean_room_ = &clean_room; }
  /// Throws unless they may connect, and `Serve` then has to follow.
  void Admit(const PartyMember& member);
  void Serve(ClientConnection& client, const PartyMember& member, const std::string& version);
  /// Whether the owner has locked the server, and been told so.
  bool IsLocked() const { return is_locked_; }
  /// Tells the owner's service that its open connection is the last way in.
  void AnnounceDrain() { is_draining_ = true; }
  /// Gives the owner's service a moment to learn that this instance has ended, and where its audit log ends.
  void AnnounceStop();

 private:
  /// One connection's.
  struct Caller {
    ClientConnection& client;
    const PartyMember& member;
    std::optional<custody::Lease::Challenge> challenge;
    bool has_watched = false;
    /// Whether the lease was running low at the last challenge.
    bool was_low = false;
    /// The id of the owner's service, if that is who calls.
    std::string service;
  };

  /// Of the one service that looks after the server. Two would undo each other's changes.
  struct Watch {
    const Caller* caller = nullptr;
    std::string service;
    ClientConnection::Clock::time_point last;
  };

  void RequireNotRemoved(const PartyMember& member) const;
  bool HasOtherService(const Caller& caller);
  void BeginWatch(const Caller& caller);
  void EndWatch(const Caller& caller);
  void AnswerNext(Caller& caller, const std::string& version);
  void Send(Caller& caller, custody::OwnerAnswer answer);

  [[noreturn]] custody::OwnerAnswer Do(Caller& caller, custody::LockRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::StatusRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::WatchRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::RecordRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::TakeAwayRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::CatalogRequest request);
  custody::OwnerAnswer Do(Caller& caller, custody::CancelRequest request);
  custody::OwnerAnswer Do(Caller& caller, const custody::Renewal& renewal);
  custody::OwnerAnswer Do(Caller& caller, custody::PermitAnswer permit);
  custody::OwnerAnswer Do(Caller& caller, const custody::UnlockRequest& unlock);
  custody::OwnerAnswer Do(Caller& caller, const custody::LogRequest& request);
  custody::OwnerAnswer Do(Caller& caller, const custody::CommandNotice& notice);

  custody::Custodian& custodian_;
  IssuedCertificate& certificate_;
  custody::CleanRoom* clean_room_ = nullptr;
  /// One at a time, so that auditors leave the owner threads for a lock.
  std::atomic<bool> has_auditor_{false};
  std::mutex watch_mutex_;
  Watch watch_;
  std::atomic<bool> is_locked_{false};
  std::atomic<bool> is_draining_{false};
  std::atomic<bool> has_stopped_{false};
  std::atomic<size_t> open_connections_{0};
};

}  // namespace duckseal::server

#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "custody/owner_protocol.hpp"
#include "server/issued_certificate.hpp"
#include "server/link.hpp"

namespace duckseal::server {

/// Carries out the owner's requests. Each connection has a thread.
class OwnerDesk {
 public:
  OwnerDesk(custody::Custodian& custodian, IssuedCertificate& certificate)
      : custodian_(custodian), certificate_(certificate) {}

  void Serve(Link& link, const std::string& version);
  /// Whether the owner has locked the server, and been told so.
  bool IsLocked() const { return is_locked_; }
  /// Tells the owner's service that its open connection is the last way in.
  void AnnounceDrain() { is_draining_ = true; }
  /// Gives the owner's service a moment to learn that this instance has ended, and where its audit log ends.
  void TakeLeave();

 private:
  /// One connection's.
  struct Visit {
    Link& link;
    std::optional<custody::Lease::Challenge> challenge;
    bool has_watched = false;
    /// Whether the lease was running low at the last challenge.
    bool was_low = false;
    /// The id of the owner's service, if that is who calls.
    std::string service;
  };

  /// Of the one service that looks after the server. Two would undo each other's changes.
  struct Watch {
    const Visit* visit = nullptr;
    std::string service;
    Link::Clock::time_point last;
  };

  bool HasOtherService(const Visit& visit);
  void BeginWatch(const Visit& visit);
  void EndWatch(const Visit& visit);
  void AnswerNext(Visit& visit, const std::string& version);
  void Send(Visit& visit, custody::OwnerAnswer answer);

  [[noreturn]] custody::OwnerAnswer Do(Visit& visit, custody::LockRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::StatusRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::WatchRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::RecordRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::TakeAwayRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::CatalogRequest request);
  custody::OwnerAnswer Do(Visit& visit, custody::CancelRequest request);
  custody::OwnerAnswer Do(Visit& visit, const custody::Renewal& renewal);
  custody::OwnerAnswer Do(Visit& visit, custody::PermitAnswer permit);
  custody::OwnerAnswer Do(Visit& visit, custody::Release release);

  custody::Custodian& custodian_;
  IssuedCertificate& certificate_;
  std::mutex watch_mutex_;
  Watch watch_;
  std::atomic<bool> is_locked_{false};
  std::atomic<bool> is_draining_{false};
  std::atomic<bool> has_stopped_{false};
  std::atomic<size_t> visitors_{0};
};

}  // namespace duckseal::server

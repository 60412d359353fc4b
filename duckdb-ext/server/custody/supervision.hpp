#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/audit/audit_log.hpp"
#include "server/custody/lease.hpp"
#include "server/custody/permits.hpp"

namespace duckseal::custody {

/// What a party has a say through, and is told through.
struct Supervisor {
  /// Empty on a server with one owner.
  std::string party;
  Lease* lease;
  Permits* permits;
  audit::AuditLog* log;
};

/// The parties that a role's statements answer to: its owner, or all those of an agreement.
///
/// An owner's log gets everything. Under an agreement, a recipient's SQL, arguments, row counts and errors could each
/// hold another party's values. So a party's log gets who did something, and which of its own columns that read.
class Supervision {
 public:
  /// The number of one record in each party's log.
  using Numbers = std::vector<uint64_t>;

  explicit Supervision(Supervisor owner) : parties_{std::move(owner)} {}
  /// `is_in_force` must not allocate. In a preview all parties are one person, who is told everything.
  Supervision(std::vector<Supervisor> parties, std::function<bool()> is_in_force, bool is_preview)
      : parties_(std::move(parties)), is_in_force_(std::move(is_in_force)), is_discreet_(!is_preview) {}

  /// Whether each party of an agreement still stands by it.
  bool IsInForce() const { return !is_in_force_ || is_in_force_(); }
  /// Whether no party is told anything of values.
  bool IsDiscreet() const { return is_discreet_; }

  /// Counts a statement against each lease.
  void Spend() const;
  /// Throws unless each party's service has counted the call.
  void ObtainPermits(const User& user, const std::string& query, const std::function<void()>& while_waiting) const;

  /// Throws unless it is on the disk. `beneath` are the columns that an approved query reads.
  Numbers Record(const audit::Fields& fields, const ColumnsByTable& beneath = {}) const;
  /// What the statement of those records reads, and what lies beneath the views among that.
  void RecordReads(const Numbers& statement, const ColumnsByTable& reads, const ColumnsByTable& beneath) const;
  /// How a statement or a call has ended. `statement` may be empty.
  void RecordEnd(const Numbers& statement, audit::Fields fields) const;

 private:
  [[noreturn]] void RefuseForNow(const std::string& query, const Supervisor& party) const;
  ColumnsByTable PartOf(const ColumnsByTable& beneath, const Supervisor& party) const;

  std::vector<Supervisor> parties_;
  std::function<bool()> is_in_force_;
  bool is_discreet_ = false;
};

}  // namespace duckseal::custody

#pragma once

// A lock ends with the program starting again in the same process, through `exec`. That discards every copy of a key
// or a value in DuckDB's heap, and every query that ignores its interrupt. Gramine stays in the same enclave.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "server/attestation/instance_key.hpp"
#include "server/audit/audit_log.hpp"
#include "server/custody/restriction.hpp"
#include "server/custody/revisions.hpp"

namespace duckseal::server {

/// What outlasts a lock of one party's.
struct KeptParty {
  custody::Revisions seen;
  custody::OwnersNotes notes;
  audit::Position audit;
  /// So that its clients are told that the server is locked, and not that it is a stranger.
  std::string issued_certificate;
  /// Negative, unless the lock was another party's: see carried_release.hpp.
  int carried_release = -1;
};

/// All that outlasts a lock. It has no data, no key of a party that is locked, and nothing that opens an earlier TLS
/// session.
struct KeptAcrossLock {
  int listener = -1;
  attestation::InstanceKey instance;
  /// In the order of the configuration.
  std::vector<KeptParty> parties;
  /// That of the carried releases.
  Secret carrying_key;

  /// What the previous program in this process left, if there was one.
  static std::optional<KeptAcrossLock> Receive();
};

class FreshStart {
 public:
  /// Sets aside all that `Begin` needs, so that it works however little analysts have left.
  FreshStart();
  FreshStart(const FreshStart&) = delete;
  FreshStart& operator=(const FreshStart&) = delete;

  /// If that fails, the process exits, which wipes it just as well.
  [[noreturn]] void Begin(int listener, const attestation::InstanceKey& instance, const std::vector<KeptParty>& parties,
                          const Secret& carrying_key) noexcept;

 private:
  std::string program_;
  std::vector<std::string> arguments_;
  /// Gramine encrypts what goes through a pipe, under a key that stays in the enclave.
  std::array<int, 2> pipe_{};
  /// Gramine maps the new program's stack before it unmaps the old program.
  void* room_for_stack_ = nullptr;
};

}  // namespace duckseal::server

#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/bytes.hpp"
#include "server/roles/rights.hpp"

namespace duckseal::custody {

/// An agreement's file, as each party's own machine has compiled it. docs/reference/formats.md describes the form.
struct Agreement {
  struct Party {
    /// Its SHA-256.
    std::string certificate;
    std::set<std::string> tables;
    /// If it is pinned: files that came later are left out.
    std::optional<uint64_t> revision;
    /// Of each pinned table's rows.
    std::map<std::string, std::string> digests;
  };

  /// Its name and a hash of its file and its parties. Recipients ask for it as their role, so nobody can offer them an
  /// agreement under that id without those parties.
  std::string id;
  /// Of all that follows. No party has to trust another's compiler, since all have to send the same.
  std::string digest;
  std::map<std::string, Party> parties;
  /// Their names, by the SHA-256 of their certificates.
  std::map<std::string, std::string> recipients;
  /// In milliseconds since 1970. Each party's clock can end it.
  int64_t expires = 0;
  /// Its views and queries, whose tables are named PARTY.TABLE.
  roles::Rights rights;

  /// It throws the parser's own exceptions too.
  static Agreement Parse(Bytes terms);
  static bool IsId(std::string_view role);
};

}  // namespace duckseal::custody

#pragma once

// A party holds the keys of its own files, so it could change them under any revision's number, and even under one
// catalog. What an agreement pins is therefore the rows, which are copied into the enclave before they are checked.

#include <string>
#include <vector>

#include "server/roles/rights.hpp"
#include "stores/job_database.hpp"

namespace duckseal::roles {

/// It follows from that table's rows alone, so a recipient may be told.
class NotAsPinned : public Error {
 public:
  explicit NotAsPinned(const std::string& table)
      : Error("the rows of " + Quoted(table) + " are not those that the agreement pins") {}
};

/// In hex. docs/reference/formats.md defines it.
std::string DigestOfRows(stores::JobDatabase& database, const std::string& relation, const std::vector<Column>& columns,
                         const Secret& salt);

}  // namespace duckseal::roles

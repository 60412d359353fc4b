#pragma once

#include <string>
#include <vector>

#include "engine/api.hpp"

namespace duckseal::stores {

/// Conditions on `rowid`, which together cover exactly the row groups in which some row meets `condition`. No row of
/// the relation may be deleted, and `column` is one of its own that is not nested.
std::vector<std::string> RowGroupsWith(cxx::Connection& connection, const std::string& relation,
                                       const std::string& column, const std::string& condition);

}  // namespace duckseal::stores

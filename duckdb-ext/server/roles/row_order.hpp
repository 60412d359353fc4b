#pragma once

// The order of the rows of a view or an approved query. Any other would follow from the rows that were left out.

#include <string>
#include <vector>

#include "server/roles/rights.hpp"

namespace duckseal::roles {

/// SQL for a hash of a row's text. Values that sort as equal can still differ, as 0.0 and -0.0 do, or 1 month and 30
/// days.
std::string TieBreakerOf(const std::vector<Column>& columns);

/// The clause that sorts by all those columns from the left, and then by `tie_breaker`.
std::string OrderByAll(const std::vector<Column>& columns, const std::string& tie_breaker);

}  // namespace duckseal::roles

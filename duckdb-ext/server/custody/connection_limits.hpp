#pragma once

#include <vector>

#include "server/custody/policy.hpp"

namespace duckseal::custody {

/// Throws unless `user` may open one more connection, beside those of `logged_in`. Some are kept for the other roles,
/// and some for the other users of the same role, so that nobody can take them all.
void RequireRoom(size_t max_connections, const Users& users, const std::vector<const User*>& logged_in,
                 const User& user);

}  // namespace duckseal::custody

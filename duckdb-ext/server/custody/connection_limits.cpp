#include "server/custody/connection_limits.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"

namespace duckseal::custody {
namespace {

/// On the smallest servers: one each for two other roles.
constexpr size_t kFewestKept = 2;

}  // namespace

void RequireRoom(size_t max_connections, const Users& users, const std::vector<const User*>& logged_in,
                 const User& user) {
  if (logged_in.size() >= max_connections) {
    throw SqlError("53300", "the server has all the connections that it allows. Try again later");
  }
  std::map<std::string, size_t> open_by_role;
  for (const auto& listed : users) open_by_role[listed.second.role] = 0;
  std::set<std::string> connected;
  for (const User* other : logged_in) {
    connected.insert(other->name);
    if (const auto open = open_by_role.find(other->role); open != open_by_role.end()) open->second++;
  }

  // A quarter of all connections is divided among the roles.
  const size_t per_role = std::max<size_t>(1, max_connections / 4 / open_by_role.size());
  size_t kept = 0;
  if (open_by_role[user.role] >= per_role) {
    for (const auto& [role, open] : open_by_role) kept += per_role - std::min(open, per_role);
    // With more roles than that, those that come first get them.
    kept = std::min(kept, std::max<size_t>(kFewestKept, max_connections / 4));
  }
  // Each colleague keeps a first connection, up to an eighth of all.
  if (connected.count(user.name) > 0) {
    const auto is_absent_colleague = [&](const auto& listed) {
      return listed.second.role == user.role && connected.count(listed.second.name) == 0;
    };
    const size_t absent = std::count_if(users.begin(), users.end(), is_absent_colleague);
    kept += std::min(absent, std::max<size_t>(1, max_connections / 8));
  }
  if (logged_in.size() + kept >= max_connections) {
    throw SqlError("53300",
                   "you have all the connections that the server allows you; the rest are kept for other users. "
                   "Close one, or try again later");
  }
}

}  // namespace duckseal::custody

#pragma once

#include "server/custody/login.hpp"
#include "server/pgwire/channel.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::postgres {

struct TimeLimits {
  std::chrono::seconds idle{};
  std::chrono::seconds query{};
};

/// Serves an analyst's queries until either side ends the connection.
void ServeAnalyst(Channel& channel, const Startup& startup, const custody::Login& login, const TimeLimits& limits);

}  // namespace duckseal::postgres

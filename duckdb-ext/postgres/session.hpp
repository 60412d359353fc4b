#pragma once

#include "custody/custodian.hpp"
#include "postgres/channel.hpp"
#include "postgres/wire.hpp"

namespace duckseal::postgres {

struct TimeLimits {
  std::chrono::seconds idle{};
  std::chrono::seconds query{};
};

/// Serves an analyst's queries until either side ends the connection.
void ServeAnalyst(Channel& channel, const Startup& startup, const custody::Seat& seat, audit::AuditLog& audit,
                  const TimeLimits& limits);

}  // namespace duckseal::postgres

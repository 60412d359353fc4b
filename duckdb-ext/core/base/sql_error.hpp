#pragma once

#include <string>

#include "core/base/error.hpp"

namespace duckseal {

/// An error for a server's client, with its SQLSTATE.
class SqlError : public Error {
 public:
  SqlError(const char* sqlstate, const std::string& message) : Error(message), state(sqlstate) {}
  const char* state;
};

/// Why a query was cancelled, or a connection ended. Copying one allocates nothing.
struct StopReason {
  const char* state;
  const char* message;
};

}  // namespace duckseal

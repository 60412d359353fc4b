#pragma once

#include "engine/api.hpp"

namespace duckseal::roles {

/// Makes the database's functions refuse the values with which they would overflow the stack without allocating, which
/// allocators/allocation_guard.hpp cannot see, or compute for many minutes without looking for an interrupt.
void LimitValues(cxx::Connection& connection);

}  // namespace duckseal::roles

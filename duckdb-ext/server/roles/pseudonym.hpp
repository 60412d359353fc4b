#pragma once

#include "engine/api.hpp"

namespace duckseal::roles {

/// Adds `pseudonym(value)`: the first half of the HMAC-SHA256 of the value's text, in hex.
void AddPseudonym(cxx::Connection& connection, SharedSecret key);

}  // namespace duckseal::roles

#pragma once

#include <functional>

#include "engine/api.hpp"

namespace duckseal {

/// Runs `work` on a new connection to the database in which a function is running.
void WithSecondConnection(cxx::Context& context, const std::function<void(cxx::Connection&)>& work);

}  // namespace duckseal

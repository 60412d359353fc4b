#pragma once

#include "engine/hooks.hpp"

namespace duckseal::roles {

/// The functions that analysts may call. One that a later DuckDB adds is refused until it is listed.
const FunctionNames& AllowedFunctions();

}  // namespace duckseal::roles

#pragma once

#include "server/dialect/typing/kernels.hpp"

namespace duckseal::postgres {

/// The cast to JSON of a struct, a map or a list that holds an own type, laid out as DuckDB's. That would write the
/// bytes of a numeric, and if it were given their JSON instead, it would round that to a double.
Kernel NestedToJson(cxx::Factory& factory, const SqlType& source);

}  // namespace duckseal::postgres

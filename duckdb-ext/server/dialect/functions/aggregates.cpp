#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddAggregates(Meanings& /*meanings*/) {}

}  // namespace duckseal::postgres::functions

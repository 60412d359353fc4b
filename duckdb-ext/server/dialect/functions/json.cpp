#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddJson(Meanings& /*meanings*/) {}

}  // namespace duckseal::postgres::functions

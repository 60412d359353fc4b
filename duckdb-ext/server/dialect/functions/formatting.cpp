#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddFormatting(Meanings& /*meanings*/) {}

}  // namespace duckseal::postgres::functions

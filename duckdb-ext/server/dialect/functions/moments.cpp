#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddMoments(Meanings& meanings) {
  meanings.Otherwise("extract", [](TypedCall& /*call*/) { return "date_part($1, $2)"; });
  meanings.Otherwise("timezone", [](TypedCall& /*call*/) { return "timezone(_pg_zone($1), $2)"; });
  meanings.Sql("fit interval(text, text)", "CAST($1 || chr(32) || $2 AS INTERVAL)");
}

}  // namespace duckseal::postgres::functions

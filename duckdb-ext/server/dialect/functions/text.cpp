#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddText(Meanings& meanings) {
  for (const char* name : {"substring", "position", "overlay", "ltrim", "rtrim", "btrim"}) {
    meanings.Otherwise(name, [](TypedCall& call) { return call.AsDuckDbs(); });
  }
  meanings.Sql("fit varchar(text, int4)", "left($1, $2)");
  meanings.Sql("fit bpchar(any, int4)", "left($1, $2)");
}

}  // namespace duckseal::postgres::functions

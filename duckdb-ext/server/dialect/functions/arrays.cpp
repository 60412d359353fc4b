#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddArrays(Meanings& meanings) {
  meanings.Otherwise("subscript", [](TypedCall& /*call*/) { return "(given(1))[given(2)]"; });
  meanings.Otherwise("slice", [](TypedCall& /*call*/) { return "(given(1))[given(2) : given(3)]"; });
  meanings.Otherwise("any of array", [](TypedCall& call) {
    const SqlType array = call.Type(2).IsUnknown() ? CommonType({call.Type(1)})->Array() : call.Type(2);
    return "list_bool_or(list_transform(" + call.As(2, array) + ", lambda _e: pg.\"" + *call.Constant(3) +
           "\"(given(1), _e)))";
  });
}

}  // namespace duckseal::postgres::functions

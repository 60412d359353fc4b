// What a cast means if no area says otherwise, and the cast of an array's elements.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {
namespace {

/// Takes the value, the type that the elements are cast to, the name under which its modifiers are applied, and those.
std::string CastToArray(TypedCall& call) {
  const SqlType element = SqlType::Named(call.Constant(2).value_or(""));
  const SqlType& given = call.Type(1);
  const bool casts_each =
      given.is_array && !given.Element().IsUnknown() && AllMeanings().HasCast(given.Element(), element);
  std::string each = casts_each ? "pg." + SqlName("::" + element.Name()) + "(_e)" : "_e";
  if (call.Count() > 3) {
    each = "pg." + SqlName("fit " + call.Constant(3).value_or("")) + "(" + each;
    for (size_t number = 4; number <= call.Count(); number++) each += ", " + TypedCall::Given(number);
    each += ")";
  }
  const std::string array = casts_each ? "given(1)" : "CAST(given(1) AS " + element.Array().holder + ")";
  return each == "_e" ? array : "list_transform(" + array + ", lambda _e: " + each + ")";
}

}  // namespace

void AddCasts(Meanings& meanings) {
  for (const Oid oid : {Oid::kBool, Oid::kInt2, Oid::kInt4, Oid::kInt8, Oid::kFloat4, Oid::kFloat8, Oid::kBpchar,
                        Oid::kBytea, Oid::kUuid, Oid::kDate, Oid::kTime, Oid::kTimeTz, Oid::kTimestamp,
                        Oid::kTimestampTz, Oid::kInterval, Oid::kJson, Oid::kJsonb}) {
    meanings.Otherwise(std::string("::") + TypeOf(oid).name,
                       [oid](TypedCall& call) { return call.As(1, SqlType::Of(oid)); });
  }
  // A bare constant would still be taken for one without a type.
  meanings.Native("_typed_text", [](Bytes text) { return text; });
  meanings.Otherwise("::text", [](TypedCall& call) -> std::string {
    return call.At(1).is_bare_constant ? "pg._typed_text(CAST(given(1) AS VARCHAR))" : "CAST(given(1) AS VARCHAR)";
  });
  meanings.Custom("cast to array(any...)", CastToArray);
}

}  // namespace duckseal::postgres::functions

// What a cast means if no area says otherwise, and the cast of an array's elements.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/typing/engine_casts.hpp"
#include "server/dialect/typing/nested_types.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres::functions {
namespace {

/// Takes the value, the type that the elements are cast to, the name under which its modifiers are applied, and those.
std::string CastToArray(TypedCall& call) {
  const SqlType element = SqlType::Named(call.Constant(2).value_or(""));
  const SqlType& given = call.Type(1);
  const bool casts_each = given.is_array && !given.Element().IsUnknown() && given.Element().holder != element.holder &&
                          (TypeOf(element.oid).category == 'S' || AllMeanings().HasCast(given.Element(), element));
  std::string each = casts_each ? "pg." + SqlName("::" + element.Name()) + "(_e)" : "_e";
  if (call.Count() > 3) {
    each = "pg." + SqlName("fit " + call.Constant(3).value_or("")) + "(" + each;
    for (size_t number = 4; number <= call.Count(); number++) each += ", " + TypedCall::Given(number);
    each += ")";
  }
  const bool is_text = given.holder == "VARCHAR";
  const std::string value = is_text ? "pg._not_a_list(given(1))" : "given(1)";
  const std::string array = casts_each ? value : "CAST(" + value + " AS " + element.Array().holder + ")";
  return each == "_e" ? array : "list_transform(" + array + ", lambda _e: " + each + ")";
}

/// The casts that DuckDB runs take its own spelling too, since it reads the lists in its structs with them.
Bytes NotAList(Bytes text) {
  if (!StartsWith(text, "[")) return text;
  throw SqlError("22P02", "malformed array literal: " + Quoted(text) + ". Write it as '{1,2}' or ARRAY[1, 2]");
}

std::string CastToText(TypedCall& call) {
  const SqlType& type = call.Type(1);
  // PostgreSQL has no lists of lists, maps or named structs, so those keep DuckDB's spelling.
  const std::string element = type.Element().holder;
  const bool is_nested = EndsWith(element, "]") || StartsWith(element, "STRUCT(") || StartsWith(element, "MAP(");
  if (type.is_array && !is_nested) return "pg._array_text(pg._outputs(given(1)))";
  std::vector<std::string> fields(IsRow(type) && !HasFieldNames(type) ? FieldCount(type) : 0);
  for (size_t i = 0; i < fields.size(); i++) {
    fields[i] = "pg._output(struct_extract(given(1), " + std::to_string(i + 1) + "))";
  }
  if (!fields.empty()) return "CASE WHEN given(1) IS NOT NULL THEN pg._row_text([" + Join(fields, ", ") + "]) END";
  // A bare constant would still be taken for one without a type.
  return call.At(1).is_bare_constant ? "pg._typed_text(CAST(given(1) AS VARCHAR))" : "CAST(given(1) AS VARCHAR)";
}

/// A whole number keeps its last bits and its sign, and a string of bits its first ones.
std::string FittedBits(TypedCall& call) {
  const std::string bits = call.Type(1).IsInteger()
                               ? "right(lpad(CAST(CAST(CAST(given(1) AS BIGINT) AS BIT) AS VARCHAR), greatest($2, 64), "
                                 "CASE WHEN given(1) < 0 THEN '1' ELSE '0' END), $2)"
                               : "rpad(CAST(CAST(given(1) AS BIT) AS VARCHAR), $2, '0')";
  return "CAST(" + bits + " AS BIT)";
}

template <class Float>
std::string FloatText(Float value) {
  std::string text;
  AppendFloat(text, value);
  return text;
}

/// DuckDB itself casts what is stored in a column of text, and would spell these otherwise.
void AddAssignmentsToText(Meanings& meanings) {
  meanings.AddConversion({KernelOf(FloatText<float>)});
  meanings.AddConversion({KernelOf(FloatText<double>)});
  meanings.AddConversion({KernelOf([](const ByteaValue& value) { return "\\x" + Hex(value.bytes); })});
  meanings.AddConversion({KernelOf([](Interval interval) {
    std::string text;
    AppendInterval(text, interval, false);
    return text;
  })});
}

}  // namespace

void AddCasts(Meanings& meanings) {
  AddAssignmentsToText(meanings);
  for (const Oid oid :
       {Oid::kBool, Oid::kInt2, Oid::kInt4, Oid::kInt8, Oid::kFloat4, Oid::kFloat8, Oid::kBytea, Oid::kUuid, Oid::kDate,
        Oid::kTime, Oid::kTimeTz, Oid::kTimestamp, Oid::kTimestampTz, Oid::kInterval, Oid::kJson, Oid::kJsonb}) {
    meanings.Otherwise(std::string("::") + TypeOf(oid).name,
                       [oid](TypedCall& call) { return call.As(1, SqlType::Of(oid)); });
  }
  meanings.Otherwise("::text", CastToText);
  meanings.Native("_typed_text", [](Bytes text) { return text; });
  meanings.Native("_array_text", ArrayText);
  meanings.Native("_row_text", RowText);
  meanings.Native("_not_a_list", NotAList);
  meanings.Custom("_as duckdbs text(any)", [](TypedCall& call) {
    return call.Type(1).holder == "VARCHAR" ? std::string("CAST(given(1) AS ") + kPlainText + ")" : "given(1)";
  });
  meanings.Custom("fit bit(any, int4)", FittedBits);
  meanings.Custom("cast to array(any...)", CastToArray);
}

}  // namespace duckseal::postgres::functions

// The types. `json` is DuckDB's JSON, and `jsonb` an own type. Wherever PostgreSQL takes only a jsonb, a json will do
// here too, since no encrypted table has a jsonb.

#include <array>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/jsonb.hpp"

namespace duckseal::postgres::functions {
namespace {

using json::ValueKind;

const char* NameOfKind(Bytes value) {
  constexpr std::array kNames = {"null", "string", "number", "boolean", "array", "object"};
  return kNames.at(static_cast<size_t>(json::KindOf(value)));
}

Bytes ScalarFor(const JsonbValue& value, ValueKind kind, const char* type) {
  if (json::KindOf(value.bytes) == kind) return value.bytes;
  throw SqlError("22023", std::string("cannot cast jsonb ") + NameOfKind(value.bytes) + " to " + type +
                              ". Take its text with ->> and cast that");
}

JsonbValue Parsed(Bytes text) {
  json::RequireValid(text);
  return {json::Canonical(text)};
}

/// DuckDB's cast would read the text as one JSON array, so it has no null, and would write each element anew.
ArrayOf<JsonValue> ParsedArray(Bytes text) {
  ArrayOf<JsonValue> array;
  if (json::KindOf(text) == ValueKind::kArray) {
    json::RequireValid(text);
    for (const json::Member& member : json::MembersOf(text)) array.emplace_back(JsonValue{std::string(member.value)});
    return array;
  }
  const std::optional<Elements> elements = ParseArray(text);
  if (!elements) throw SqlError("22P02", "invalid input syntax for type json[] of one dimension: " + Quoted(text));
  for (const std::optional<std::string>& element : *elements) {
    if (element) json::RequireValid(*element);
    array.push_back(element ? std::optional(JsonValue{*element}) : std::nullopt);
  }
  return array;
}

ByteaValue SortKeyOfJson(const JsonValue& value) try {
  return {json::SortKeyOf(json::Canonical(value.bytes))};
} catch (const SqlError&) {  // What cannot be a jsonb, such as "\u0000", comes last, so that any table can be sorted.
  return {'\xff' + value.bytes};
}

void AddTypes(Meanings& meanings) {
  // So DuckDB's own functions of JSON take a jsonb.
  constexpr int64_t kCostOfJson = 1;
  meanings.AddOwnType(Oid::kJsonb,
                      {"BLOB", KernelOf(Parsed), KernelOf([](const JsonbValue& value) { return value.bytes; }),
                       KernelOf([](Bytes value) { return ByteaValue{json::SortKeyOf(value)}; })});
  meanings.AddConversion({KernelOf([](const JsonbValue& value) { return JsonValue{value.bytes}; }), kCostOfJson});
  meanings.AddConversion({KernelOf([](const JsonValue& value) { return JsonbValue{json::Canonical(value.bytes)}; })});
  // PostgreSQL can neither compare nor sort a json. As text, 10 would come before 9.
  meanings.Native("_sort_key", SortKeyOfJson);
  meanings.AddConversion({KernelOf(ParsedArray)});
  meanings.Native("json_typeof", [](const JsonValue& value) -> std::string { return NameOfKind(value.bytes); });
  meanings.Native("jsonb_typeof", [](const JsonbValue& value) -> std::string { return NameOfKind(value.bytes); });
}

void AddCastsOfJsonb(Meanings& meanings) {
  meanings.Native("::bool",
                  [](const JsonbValue& value) { return ScalarFor(value, ValueKind::kBoolean, "a boolean") == "true"; });
  meanings.Native("::numeric", [](const JsonbValue& value) {
    return Numeric::Parse(ScalarFor(value, ValueKind::kNumber, "a number"));
  });
  for (const std::string type : {"int2", "int4", "int8", "float4", "float8"}) {
    meanings.Sql("::" + type + "(jsonb)", "pg." + SqlName("::" + type) + R"((pg."::numeric"($1)))");
  }
  // Only DuckDB has these.
  for (const std::string type : {"other", "anyarray"}) {
    meanings.Sql("::jsonb(" + type + ")", "pg.to_jsonb(given(1))");
  }
}

void AddRefusals(Meanings& meanings) {
  const std::string without_jsonpath = "There is no jsonpath: use ->, #>, @> and jsonb_array_elements";
  for (const std::string use : {"exists", "match", "query", "query_array", "query_first"}) {
    meanings.Refuse("jsonb_path_" + use + "(any...)", without_jsonpath);
  }
  for (const std::string symbol : {"@?", "@@"}) meanings.Refuse(symbol + "(jsonb, any)", without_jsonpath);
  for (const std::string type : {"json", "jsonb"}) {
    for (const char* name : {"_to_record", "_to_recordset", "_populate_record", "_populate_recordset"}) {
      meanings.Refuse(type + name + "(any...)", "Take each field with ->> and cast it");
    }
  }
}

}  // namespace

void AddJson(Meanings& meanings) {
  AddTypes(meanings);
  AddCastsOfJsonb(meanings);
  AddRefusals(meanings);
}

}  // namespace duckseal::postgres::functions

// What makes a json or a jsonb out of other values. A jsonb is always cast from the json of the same function.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/nested_types.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/json_text.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres::functions {
namespace {

using Documents = ArrayOf<JsonValue>;

/// Each of PostgreSQL's functions has its own spaces.
struct Spacing {
  const char* colon;
  const char* comma;
  /// Inside the brackets.
  const char* margin;

  std::string AsArguments() const { return SqlString(colon) + ", " + SqlString(comma) + ", " + SqlString(margin); }
};
constexpr Spacing kTight = {":", ",", ""};
constexpr Spacing kTightLines = {":", ",\n ", ""};
constexpr Spacing kBuilt = {" : ", ", ", ""};
constexpr Spacing kAggregatedObject = {" : ", ", ", " "};

// Kernels

JsonValue OfNumber(Bytes text) {
  return {json::KindOf(text) == json::ValueKind::kNumber ? std::string(text) : json::StringOf(text)};
}

JsonValue OfNumeric(const Numeric& number) { return OfNumber(number.Text()); }

template <class Float>
JsonValue OfFloat(Float value) {
  std::string text;
  AppendFloat(text, value);
  return OfNumber(text);
}

/// A T stands before the time, and an offset always has its minutes.
JsonValue OfTimestamp(Bytes duckdbs) {
  std::string text;
  AppendMoment(text, duckdbs);
  const size_t space = text.find(' ');
  if (space == std::string::npos) return {json::StringOf(text)};
  text[space] = 'T';
  const size_t sign = text.find_first_of("+-", space);
  if (sign != std::string::npos && text.find(':', sign) == std::string::npos) {
    text.insert(std::min(text.find(' ', sign), text.size()), ":00");
  }
  return {json::StringOf(text)};
}

/// `break_before` comes between a comma and each element that is not null.
JsonValue ArrayText(const Documents& elements, Bytes comma, Bytes break_before) {
  std::string text = "[";
  for (const std::optional<JsonValue>& element : elements) {
    if (text.size() > 1) text.append(comma).append(element ? break_before : "");
    json::RequireRoomFor(text.append(element ? Bytes(element->bytes) : "null"));
  }
  return {text + "]"};
}

JsonValue ObjectText(const Elements& keys, const Documents& values, Bytes colon, Bytes comma, Bytes margin) {
  if (keys.size() != values.size()) throw SqlError("2202E", "an object needs as many values as keys");
  std::string text = "{" + std::string(margin);
  for (size_t i = 0; i < keys.size(); i++) {
    if (!keys[i]) throw SqlError("22004", "null value not allowed for object key");
    text.append(i > 0 ? comma : "").append(json::StringOf(*keys[i])).append(colon);
    json::RequireRoomFor(text.append(values[i] ? Bytes(values[i]->bytes) : "null"));
  }
  return {text.append(margin) + "}"};
}

JsonValue ObjectOfTexts(const Elements& keys, const Elements& texts) {
  Documents values;
  for (const std::optional<std::string>& text : texts) {
    values.push_back(text ? std::optional(JsonValue{json::StringOf(*text)}) : std::nullopt);
  }
  return ObjectText(keys, values, kBuilt.colon, kBuilt.comma, kBuilt.margin);
}

JsonValue ObjectOfPairs(const Elements& pairs) {
  Elements keys;
  Elements texts;
  for (size_t i = 0; i < pairs.size(); i++) (i % 2 == 0 ? keys : texts).push_back(pairs[i]);
  return ObjectOfTexts(keys, texts);
}

// Templates

std::string Each(const std::string& list, const std::string& of_element) {
  return "list_transform(" + list + ", lambda _e: " + of_element + ")";
}

std::string ListOf(const std::vector<std::string>& elements, const std::string& type) {
  return "CAST([" + Join(elements, ", ") + "] AS " + type + "[])";
}

std::string AsArray(const std::string& elements, const char* comma, const char* break_before = "") {
  return "pg._json_array(" + elements + ", " + SqlString(comma) + ", " + SqlString(break_before) + ")";
}

std::string AsObject(const std::string& keys, const std::string& values, const Spacing& spacing) {
  return "pg._json_object(" + keys + ", " + values + ", " + spacing.AsArguments() + ")";
}

std::string AsJsonb(const std::string& json) { return "CAST(" + json + " AS jsonb)"; }

std::string RowToJson(const SqlType& type, const Spacing& spacing) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (size_t number = 1, count = FieldCount(type); number <= count; number++) {
    names.push_back("'f" + std::to_string(number) + "'");
    values.push_back("pg.to_json(" + FieldOf(type, "given(1)", number) + ")");
  }
  const std::string keys = HasFieldNames(type) ? "struct_keys(given(1))" : ListOf(names, "VARCHAR");
  return "CASE WHEN given(1) IS NOT NULL THEN " + AsObject(keys, ListOf(values, "JSON"), spacing) + " END";
}

std::string ToJson(const SqlType& type, const Spacing& spacing) {
  if (type.is_array) return AsArray(Each("given(1)", "pg.to_json(_e)"), spacing.comma);
  if (IsRow(type)) return RowToJson(type, spacing);
  if (StartsWith(type.holder, "MAP(")) {
    return AsObject(Each("map_keys(given(1))", "pg._json_key(_e)"), Each("map_values(given(1))", "pg.to_json(_e)"),
                    spacing);
  }
  if (type.IsFloat()) return "pg._json_number(given(1))";
  if (type.IsNumber()) return "pg._json_number(CAST(given(1) AS " + SqlType::Of(Oid::kNumeric).holder + "))";
  if (type.Is(Oid::kTimestamp) || type.Is(Oid::kTimestampTz)) return "pg._json_timestamp(CAST(given(1) AS VARCHAR))";
  if (type.Is(Oid::kJson)) return "given(1)";
  // pg_catalog's types are strings there, also those that are numbers underneath.
  const bool is_duckdbs = type.Is(Oid::kOther) && StandingFor(type.holder) == nullptr;
  if (is_duckdbs || type.Is(Oid::kBool) || type.Is(Oid::kJsonb)) return "CAST(given(1) AS JSON)";
  return type.IsUnknown() ? "pg._json_string(given(1))" : "pg._json_string(pg._output(given(1)))";
}

std::string KeyText(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.is_array || IsRow(type) || type.Is(Oid::kJson) || type.Is(Oid::kJsonb)) {
    throw SqlError("22023", "key value must be scalar, not array, composite, or json");
  }
  return "pg._json_text(pg.to_json(given(1)))";
}

std::string BuiltArray(TypedCall& call) {
  std::vector<std::string> elements;
  for (size_t number = 1; number <= call.Count(); number++) {
    elements.push_back("pg.to_json(" + TypedCall::Given(number) + ")");
  }
  return AsArray(ListOf(elements, "JSON"), kBuilt.comma);
}

std::string BuiltObject(TypedCall& call) {
  if (call.Count() % 2 != 0) throw SqlError("22023", "argument list must have even number of elements");
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (size_t number = 1; number < call.Count(); number += 2) {
    keys.push_back("pg._json_key(" + TypedCall::Given(number) + ")");
    values.push_back("pg.to_json(" + TypedCall::Given(number + 1) + ")");
  }
  return AsObject(ListOf(keys, "VARCHAR"), ListOf(values, "JSON"), kBuilt);
}

/// These two take the list that syntax/json_aggregates.cpp gathers.
std::string AggregatedArray(TypedCall& call) {
  const SqlType element = SqlType::OfDuckDb(call.Type(1).Element().holder);
  return AsArray(Each("given(1)", "pg.to_json(_e)"), ", ", element.is_array || IsRow(element) ? "\n " : "");
}

std::string AggregatedObject(TypedCall& /*call*/) {
  return AsObject(Each("given(1)", "pg._json_key(_e['key'])"), Each("given(1)", "pg.to_json(_e['value'])"),
                  kAggregatedObject);
}

/// Defines the function, and the one of the same name but for `jsonb` in place of `json`.
void AddWithTwin(Meanings& meanings, std::string signature, const Meanings::Expand& expand) {
  meanings.Custom(signature, expand);
  signature.insert(signature.find("json") + Bytes("json").size(), "b");
  meanings.Custom(signature, [expand](TypedCall& call) { return AsJsonb(expand(call)); });
}

/// DuckDB's own functions would write the bytes that hold a numeric or a jsonb. As JSON, they round it to a double.
std::string ForDuckDb(const TypedCall& call, size_t number) {
  const std::string given = TypedCall::Given(number);
  return HoldsOwnType(call.Type(number)) ? "CAST(" + given + " AS JSON)" : given;
}

std::string DuckDbsCall(TypedCall& call) {
  std::vector<std::string> arguments;
  for (size_t number = 1; number <= call.Count(); number++) arguments.push_back(ForDuckDb(call, number));
  return call.Name() + "(" + Join(arguments, ", ") + ")";
}

void AddKernels(Meanings& meanings) {
  meanings.AddConversion({KernelOf(OfNumeric)});
  meanings.Native("_json_number", OfNumeric);
  meanings.Native("_json_number", OfFloat<float>);
  meanings.Native("_json_number", OfFloat<double>);
  meanings.Native("_json_timestamp", OfTimestamp);
  meanings.Native("_json_string", [](Bytes text) { return JsonValue{json::StringOf(text)}; });
  meanings.Native("_json_text", [](const JsonValue& value) { return json::AsText(value.bytes); });
  meanings.Native("_json_array", ArrayText);
  meanings.Native("_json_object", ObjectText);
  meanings.Native("_json_object", ObjectOfTexts);
  meanings.Native("_json_object", ObjectOfPairs);
}

void AddObjectsOfArrays(Meanings& meanings) {
  AddWithTwin(meanings, "json_object(text[])", [](TypedCall& /*call*/) { return "pg._json_object($1)"; });
  meanings.Sql("jsonb_object(text[], text[])", AsJsonb("pg._json_object($1, $2)"));
  meanings.Custom("json_object(text[], text[])", [](TypedCall& call) -> std::string {
    // DuckDB's function of this name takes a key and a value.
    const std::optional<std::string> first = call.Type(1).IsUnknown() ? call.Constant(1) : std::nullopt;
    return first && !StartsWith(Trim(*first), "{") ? DuckDbsCall(call) : "pg._json_object($1, $2)";
  });
}

}  // namespace

void AddJsonMaking(Meanings& meanings) {
  AddKernels(meanings);
  meanings.Custom("_json_key(any)", KeyText);
  const auto tightly = [](TypedCall& call) { return ToJson(call.Type(1), kTight); };
  AddWithTwin(meanings, "to_json(any)", tightly);
  for (const std::string name : {"array_to_json", "row_to_json"}) {
    meanings.Custom(name + "(any)", tightly);
    meanings.Custom(name + "(any, bool)", [](TypedCall& call) {
      return "CASE WHEN $2 THEN " + ToJson(call.Type(1), kTightLines) + " WHEN NOT $2 THEN pg.to_json(given(1)) END";
    });
  }
  for (const std::string parameters : {"()", "(any...)"}) {
    AddWithTwin(meanings, "json_build_array" + parameters, BuiltArray);
    AddWithTwin(meanings, "json_build_object" + parameters, BuiltObject);
  }
  AddObjectsOfArrays(meanings);
  AddWithTwin(meanings, "json_agg of list(anyarray)", AggregatedArray);
  AddWithTwin(meanings, "json_object_agg of list(anyarray)", AggregatedObject);

  // An outer join gives a row of nulls where PostgreSQL has no row. See syntax/whole_rows.cpp.
  for (const char* name : {"json_array", "json_object", "json_quote"}) meanings.Otherwise(name, DuckDbsCall);
  meanings.Custom("_for duckdbs json(any)", [](TypedCall& call) { return ForDuckDb(call, 1); });
}

}  // namespace duckseal::postgres::functions

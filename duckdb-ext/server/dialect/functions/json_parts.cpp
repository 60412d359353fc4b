// What takes a json or a jsonb apart, searches it or changes it.

#include <algorithm>
#include <set>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/jsonb.hpp"

namespace duckseal::postgres::functions {
namespace {

using json::Member;
using json::Members;
using json::PathChange;
using json::ValueKind;

/// In a json, several members may have the same key. The last one counts.
using Found = std::vector<Bytes>;

Found FieldsOf(Bytes value, Bytes key) {
  Found found;
  for (const Member& member : json::MembersOf(value)) {
    if (!member.key.empty() && json::IsStringOf(member.key, key)) found.push_back(member.value);
  }
  return found;
}

Found ElementOf(Bytes value, std::optional<int32_t> index) {
  const Members members = json::MembersOf(value);
  if (!index || json::KindOf(value) != ValueKind::kArray) return {};
  const auto count = static_cast<int64_t>(members.size());
  const int64_t place = *index < 0 ? count + *index : *index;
  return place >= 0 && place < count ? Found{members[place].value} : Found();
}

Found Find(Bytes value, Bytes key, bool /*is_jsonb*/) { return FieldsOf(value, key); }

/// PostgreSQL keeps a jsonb that is a scalar as an array of one.
Found Find(Bytes value, int32_t index, bool is_jsonb) {
  return is_jsonb && !json::IsContainer(value) && (index == 0 || index == -1) ? Found{value} : ElementOf(value, index);
}

Found Find(Bytes value, const Elements& path, bool /*is_jsonb*/) {
  Found found = {Trim(value)};
  for (const std::optional<std::string>& step : path) {
    if (!step) return {};
    for (const Bytes outer : std::exchange(found, {})) {
      const bool is_array = json::KindOf(outer) == ValueKind::kArray;
      const Found inner = is_array ? ElementOf(outer, json::IndexIn(*step)) : FieldsOf(outer, *step);
      found.insert(found.end(), inner.begin(), inner.end());
    }
  }
  return found;
}

/// The operator, and its twin with one more `>` that gives text.
template <class Document, class Step>
void AddLookUp(Meanings& meanings, const std::string& symbol) {
  constexpr bool kIsJsonb = std::is_same_v<Document, JsonbValue>;
  meanings.Native(symbol, [](const Document& value, const Step& step) {
    const Found found = Find(value.bytes, step, kIsJsonb);
    return found.empty() ? std::nullopt : std::optional(Document{std::string(found.back())});
  });
  meanings.Native(symbol + ">", [](const Document& value, const Step& step) {
    const Found found = Find(value.bytes, step, kIsJsonb);
    return found.empty() ? std::nullopt : json::AsText(found.back());
  });
}

/// DuckDB has subscripts of its own for a json, and for a quoted constant.
std::string Subscript(TypedCall& call) {
  return call.Type(1).Is(Oid::kJsonb) ? R"(pg."#>"($1, [CAST($2 AS VARCHAR)]))" : "(given(1))[given(2)]";
}

/// `$2, $3` and so on, as a list.
std::string StepsOf(const TypedCall& call) {
  std::vector<std::string> steps;
  for (size_t number = 2; number <= call.Count(); number++) steps.push_back("$" + std::to_string(number));
  return "[" + Join(steps, ", ") + "]";
}

template <class Document>
void AddLookUps(Meanings& meanings, const std::string& type) {
  AddLookUp<Document, Bytes>(meanings, "->");
  AddLookUp<Document, int32_t>(meanings, "->");
  AddLookUp<Document, Elements>(meanings, "#>");
  for (const bool gives_text : {false, true}) {
    const std::string name = type + (gives_text ? "_extract_path_text" : "_extract_path");
    const std::string opening = gives_text ? R"(pg."#>>"($1, )" : R"(pg."#>"($1, )";
    meanings.Custom(name + "(" + type + ", text...)", [=](TypedCall& call) { return opening + StepsOf(call) + ")"; });
    meanings.Sql(name + " variadic(" + type + ", text[])", opening + "$2)");
  }
}

Members MembersOfKind(Bytes value, ValueKind kind) {
  if (json::KindOf(value) == kind) return json::MembersOf(value);
  const std::string wanted = kind == ValueKind::kArray ? "array" : "object";
  throw SqlError("22023", "this function needs a JSON " + wanted + ", not " + Quoted(value) +
                              ". Choose the rows with jsonb_typeof(...) = '" + wanted + "'");
}

/// A kernel that gives a list, with what `take` makes of each member.
template <class Document, class Element>
void AddList(Meanings& meanings, const std::string& name, ValueKind kind,
             std::optional<Element> (*take)(const Member&)) {
  meanings.Native(name, [=](const Document& value) {
    ArrayOf<Element> list;
    for (const Member& member : MembersOfKind(value.bytes, kind)) list.push_back(take(member));
    return list;
  });
}

template <class Document>
std::optional<Document> ValueOf(const Member& member) {
  return Document{std::string(member.value)};
}
std::optional<std::string> TextOf(const Member& member) { return json::AsText(member.value); }
std::optional<std::string> KeyOf(const Member& member) { return json::Unescaped(member.key); }

template <class Document>
void AddMembers(Meanings& meanings, const std::string& type) {
  meanings.Native(type + "_array_length", [](const Document& value) {
    return static_cast<int32_t>(MembersOfKind(value.bytes, ValueKind::kArray).size());
  });
  AddList<Document>(meanings, type + "_array_elements", ValueKind::kArray, ValueOf<Document>);
  AddList<Document>(meanings, type + "_array_elements_text", ValueKind::kArray, TextOf);
  AddList<Document>(meanings, type + "_object_keys", ValueKind::kObject, KeyOf);
  AddList<Document>(meanings, "_object_values", ValueKind::kObject, ValueOf<Document>);
  AddList<Document>(meanings, "_object_values_text", ValueKind::kObject, TextOf);
  meanings.GivesRows(type + "_object_keys");
  for (const std::string ending : {"", "_text"}) {
    meanings.Sql(type + "_each" + ending + "(" + type + ")", "list_transform(list_zip(pg." + type +
                                                                 "_object_keys($1), pg._object_values" + ending +
                                                                 "($1)), lambda _e: {'key': _e[1], 'value': _e[2]})");
    meanings.GivesRows(type + "_each" + ending, {"key", "value"});
    meanings.GivesRows(type + "_array_elements" + ending, {"value"});
  }
}

/// Whether any of the keys is there, or is not. An array's strings count as keys, and so does a string by itself.
bool HasAny(const JsonbValue& value, const Elements& keys, bool is_there) {
  std::set<Bytes> present = {value.bytes};
  for (const Member& member : json::MembersOf(value.bytes)) {
    present.insert(member.key.empty() ? member.value : member.key);
  }
  return std::any_of(keys.begin(), keys.end(), [&](const std::optional<std::string>& key) {
    return key && (present.count(json::StringOf(*key)) > 0) == is_there;
  });
}

void AddSearches(Meanings& meanings) {
  meanings.Native("@>", [](const JsonbValue& a, const JsonbValue& b) { return json::Contains(a.bytes, b.bytes); });
  meanings.Native("<@", [](const JsonbValue& a, const JsonbValue& b) { return json::Contains(b.bytes, a.bytes); });
  meanings.Native("?", [](const JsonbValue& value, Bytes key) { return HasAny(value, {std::string(key)}, true); });
  meanings.Native("?|", [](const JsonbValue& value, const Elements& keys) { return HasAny(value, keys, true); });
  meanings.Native("?&", [](const JsonbValue& value, const Elements& keys) { return !HasAny(value, keys, false); });
  // JDBC takes a question mark for a parameter, so its users call the operators by these names.
  meanings.Sql("jsonb_exists(jsonb, text)", R"(pg."?"($1, $2))");
  meanings.Sql("jsonb_exists_any(jsonb, text[])", R"(pg."?|"($1, $2))");
  meanings.Sql("jsonb_exists_all(jsonb, text[])", R"(pg."?&"($1, $2))");
  meanings.Sql("jsonb_contains(jsonb, jsonb)", R"(pg."@>"($1, $2))");
}

/// The function's last argument chooses between two changes.
void AddPathChange(Meanings& meanings, const std::string& name, PathChange usual, PathChange other, bool by_default) {
  meanings.Native(name, [=](const JsonbValue& value, const Elements& path, const JsonbValue& new_value, bool choice) {
    return JsonbValue{json::Changed(value.bytes, path, choice == by_default ? usual : other, new_value.bytes)};
  });
  meanings.Sql(name + "(jsonb, text[], jsonb)", "pg." + name + "($1, $2, $3, " + (by_default ? "true)" : "false)"));
}

void AddChanges(Meanings& meanings) {
  meanings.Native(
      "||", [](const JsonbValue& a, const JsonbValue& b) { return JsonbValue{json::Concatenated(a.bytes, b.bytes)}; });
  meanings.Native("-", [](const JsonbValue& value, Bytes key) {
    return JsonbValue{json::WithoutKeys(value.bytes, {std::string(key)})};
  });
  meanings.Native("-", [](const JsonbValue& value, const Elements& keys) {
    return JsonbValue{json::WithoutKeys(value.bytes, keys)};
  });
  meanings.Native(
      "-", [](const JsonbValue& value, int32_t index) { return JsonbValue{json::WithoutElement(value.bytes, index)}; });
  meanings.Native("#-", [](const JsonbValue& value, const Elements& path) {
    return JsonbValue{json::Changed(value.bytes, path, PathChange::kDelete)};
  });
  AddPathChange(meanings, "jsonb_set", PathChange::kReplaceOrAdd, PathChange::kReplace, true);
  AddPathChange(meanings, "jsonb_insert", PathChange::kInsertBefore, PathChange::kInsertAfter, false);
  meanings.Native("json_strip_nulls",
                  [](const JsonValue& value) { return JsonValue{json::WithoutNulls(value.bytes)}; });
  meanings.Sql("jsonb_strip_nulls(jsonb)", "CAST(pg.json_strip_nulls(CAST($1 AS JSON)) AS jsonb)");
  meanings.Native("jsonb_pretty", [](const JsonbValue& value) { return json::Pretty(value.bytes); });
}

}  // namespace

void AddJsonParts(Meanings& meanings) {
  AddLookUps<JsonValue>(meanings, "json");
  AddLookUps<JsonbValue>(meanings, "jsonb");
  for (const std::string step : {"text", "int4"}) {
    meanings.Custom("subscript(jsonb, " + step + ")", Subscript);
    // Only DuckDB looks into text, and it takes a key that begins with $ for a path.
    meanings.Sql("->(text, " + step + ")", "json_extract($1, $2)");
    meanings.Sql("->>(text, " + step + ")", "json_extract_string($1, $2)");
  }
  meanings.Otherwise("->", [](TypedCall& /*call*/) { return "json_extract(given(1), given(2))"; });
  meanings.Otherwise("->>", [](TypedCall& /*call*/) { return "json_extract_string(given(1), given(2))"; });
  AddMembers<JsonValue>(meanings, "json");
  AddMembers<JsonbValue>(meanings, "jsonb");
  meanings.Sql("json_each(text)", "pg.json_each(CAST($1 AS JSON))");  // DuckDB's takes text too.
  AddSearches(meanings);
  AddChanges(meanings);
}

}  // namespace duckseal::postgres::functions

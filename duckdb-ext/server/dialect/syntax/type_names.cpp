#include "server/dialect/syntax/type_names.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr int kWidestDecimal = 38;
constexpr int kBitsOfReal = 24;

bool Opens(const Tokens& tokens, size_t at, std::string_view bracket) {
  return tokens.Is(at, bracket) && tokens.Partner(at) != Tokens::kNowhere;
}

bool IsIntervalField(const Tokens& tokens, size_t at) {
  return tokens.IsAny(at, {"year", "month", "day", "hour", "minute", "second"});
}

/// The position after the words of a type's name, before any modifiers.
size_t WordsEnd(const Tokens& tokens, size_t begin) {
  size_t at = begin + 1;
  while (tokens.Is(at, ".") && tokens.IsName(at + 1)) at += 2;
  if (tokens.Is(begin, "national") && tokens.IsAny(at, {"char", "character"})) at++;
  if (tokens.Is(begin, "double") && tokens.Is(at, "precision")) at++;
  return tokens.Is(at, "varying") ? at + 1 : at;
}

/// Nothing, unless they are whole numbers.
std::optional<std::vector<int>> ModifiersAt(const Tokens& tokens, size_t open) {
  constexpr uint64_t kLargest = 10'485'760;
  std::vector<int> modifiers;
  for (size_t at = open + 1; at < tokens.Partner(open); at += 2) {
    const int sign = tokens.Is(at, "-") ? -1 : 1;
    if (sign < 0) at++;
    const std::optional<uint64_t> size = ParseUnsigned(tokens.Text(at));
    if (!size || *size > kLargest || !tokens.IsAny(at + 1, {",", ")"})) return std::nullopt;
    modifiers.push_back(sign * static_cast<int>(*size));
  }
  return modifiers;
}

std::string Spelling(const Tokens& tokens, size_t begin, size_t end) {
  std::vector<std::string> words;
  for (size_t at = begin; at < end; at++) {
    if (!tokens.Is(at, "national")) words.push_back(tokens.Is(at, "nchar") ? "char" : tokens.Name(at));
  }
  const std::string name = Join(words, " ");
  if (tokens.Text(begin, end) == "\"char\"") return "\"char\"";
  return name == "char varying" ? "varchar" : name == "dec" ? "numeric" : name == "double" ? "float8" : name;
}

/// Those that typed calls know.
bool IsValueType(const PgType& type) { return !type.IsObjectId() && type.category != 'Z' && type.category != 'P'; }

/// DuckDB has no limit on text, and its own modifiers of times choose other units.
std::string HolderOf(const TypeName& name) {
  const std::vector<int>& sizes = name.modifiers;
  if (name.type->element->oid != Oid::kNumeric || sizes.empty()) return name.type->element->holder;
  const int places = sizes.size() > 1 ? sizes[1] : 0;
  if (sizes[0] > kWidestDecimal || places < 0 || places > sizes[0]) return name.type->element->holder;
  return "DECIMAL(" + std::to_string(sizes[0]) + "," + std::to_string(places) + ")";
}

void ApplyDefaults(const Tokens& tokens, size_t begin, TypeName& name) {
  if (tokens.Is(begin, "float") && !name.modifiers.empty()) {
    name.type->element = &TypeOf(name.modifiers[0] <= kBitsOfReal ? Oid::kFloat4 : Oid::kFloat8);
    name.modifiers.clear();
  }
  if (name.type->element->oid == Oid::kBpchar && name.modifiers.empty() && tokens.Name(begin) != "bpchar") {
    name.modifiers = {1};
  }
}

}  // namespace

size_t IntervalFieldsEnd(const Tokens& tokens, size_t begin) {
  if (!IsIntervalField(tokens, begin)) return begin;
  const size_t end = begin + (tokens.Is(begin + 1, "to") && IsIntervalField(tokens, begin + 2) ? 3 : 1);
  return tokens.Is(end - 1, "second") && Opens(tokens, end, "(") ? tokens.Partner(end) + 1 : end;
}

void ReadIntervalFields(const Tokens& tokens, size_t begin, TypeName& name) {
  size_t end = IntervalFieldsEnd(tokens, begin);
  if (end > begin && tokens.Is(end - 1, ")")) {
    end = tokens.Partner(end - 1);
    name.modifiers = ModifiersAt(tokens, end).value_or(std::vector<int>());
  }
  name.fields = Spelling(tokens, begin, end);
}

size_t TypeEnd(const Tokens& tokens, size_t begin) {
  if (!tokens.IsName(begin)) return begin;
  size_t at = WordsEnd(tokens, begin);
  if (tokens.Is(begin, "interval")) at = IntervalFieldsEnd(tokens, at);
  if (Opens(tokens, at, "(")) at = tokens.Partner(at) + 1;
  if (tokens.IsAny(at, {"with", "without"}) && tokens.Is(at + 1, "time") && tokens.Is(at + 2, "zone")) at += 3;
  if (tokens.Is(at, "array")) at++;
  while (Opens(tokens, at, "[")) at = tokens.Partner(at) + 1;
  return at;
}

TypeName ReadTypeName(const Tokens& tokens, size_t begin) {
  TypeName name;
  name.end = TypeEnd(tokens, begin);
  if (name.end == begin)
    throw SqlError("42601", "syntax error: a type has to follow " + Quoted(tokens.Text(begin - 1)));
  name.for_duckdb = tokens.Text(begin, name.end);

  size_t at = WordsEnd(tokens, begin);
  std::string words = Spelling(tokens, begin, at);
  if (tokens.Is(begin, "interval")) {
    ReadIntervalFields(tokens, at, name);
    at = IntervalFieldsEnd(tokens, at);
  }
  if (at < name.end && tokens.Is(at, "(")) {
    const auto modifiers = ModifiersAt(tokens, at);
    if (!modifiers) return name;
    name.modifiers = *modifiers;
    at = tokens.Partner(at) + 1;
  }
  if (at < name.end && tokens.IsAny(at, {"with", "without"})) {
    words += " " + Spelling(tokens, at, at + 3);
    at += 3;
  }
  // pg_catalog's columns of these types hold text.
  if (words == "inet" || words == "pg_lsn") {
    throw SqlError("0A000", "the type " + words + " is not supported. Use text, which compares letter by letter");
  }
  if (words == "bit" && at == name.end) name.bits = name.modifiers.empty() ? 1 : name.modifiers[0];
  name.type = FindType(words);
  if (!name.type) return name;

  ApplyDefaults(tokens, begin, name);
  // DuckDB's lists of lists, and its arrays of a fixed size, stay what they are.
  const bool is_one_dimension = tokens.Is(at, "array") || (at + 2 == name.end && tokens.Is(at, "["));
  const bool is_duckdbs_array = at < name.end && !is_one_dimension;
  name.type->is_array = name.type->is_array || (at < name.end && is_one_dimension);
  name.for_duckdb = HolderOf(name) + (name.type->is_array ? "[]" : "");
  if (is_duckdbs_array) name.for_duckdb += tokens.Text(at, name.end);
  if (is_duckdbs_array || !IsValueType(*name.type->element)) name.type.reset();
  return name;
}

Term CastTo(const Term& value, const TypeName& name) {
  Term cast;
  if (name.bits > 0) {
    cast = Typed("fit bit", {value, std::to_string(name.bits)});
  } else if (name.for_duckdb == TypeOf(Oid::kChar).holder) {
    cast = MadeOf("CAST(left(CAST(" + value.sql + " AS VARCHAR), 1) AS " + name.for_duckdb + ")", {value});
  } else if (!name.type) {
    cast = MadeOf("CAST(" + value.AsList() + " AS " + name.for_duckdb + ")", {value});
  } else {
    const PgType& type = *name.type->element;
    const std::string base = type.oid == Oid::kVarchar || type.oid == Oid::kName ? "text" : type.name;
    Terms modifiers;
    if (!name.fields.empty()) modifiers.emplace_back(SqlString(name.fields));
    for (const int modifier : name.modifiers) modifiers.emplace_back(std::to_string(modifier));
    if (name.type->is_array) {
      modifiers.insert(modifiers.begin(), {Term(value.AsList()), Term(SqlString(base)), Term(SqlString(type.name))});
      cast = Typed("cast to array", modifiers);
    } else {
      // The fields say what a bare number counts, so they take a constant before it is read.
      const bool waits = value.kind == Term::Kind::kString && !name.fields.empty();
      cast = waits ? value : Typed("::" + base, {value});
      modifiers.insert(modifiers.begin(), cast);
      if (modifiers.size() > 1 || type.oid == Oid::kName) cast = Typed(std::string("fit ") + type.name, modifiers);
    }
  }
  cast.expands = value.expands;
  if (!value.name.empty() && !value.has_weak_name) return std::move(cast).Named(value.name);
  const std::string spelled = Lower(name.for_duckdb.substr(0, name.for_duckdb.find_first_of("([")));
  const PgType* known = name.type ? name.type->element : StandingFor(spelled);
  return std::move(cast).Named(known != nullptr && (name.type || StartsWith(spelled, "pg_")) ? known->name : spelled,
                               true);
}

Term TryCastTo(const Term& value, TypeName name) {
  const bool is_own = name.type && (StartsWith(name.for_duckdb, "pg_") || name.type->element->oid == Oid::kJsonb);
  const bool reads_text =
      name.type && !is_own && name.type->element->category != 'S' && name.type->element->oid != Oid::kJson;
  name.type.reset();
  name.bits = 0;
  Term cast =
      CastTo(reads_text ? Typed("_as duckdbs text", {value}).Named(value.name, value.has_weak_name) : value, name);
  cast.sql.insert(0, "TRY_");
  return cast;
}

}  // namespace duckseal::postgres

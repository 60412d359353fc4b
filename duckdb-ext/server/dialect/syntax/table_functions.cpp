// Functions in FROM, and their aliases.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/column_names.hpp"
#include "server/dialect/syntax/query_outline.hpp"
#include "server/dialect/syntax/row_sources.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Names = std::vector<std::string>;

/// Those without a definition of ours that people put in FROM.
bool IsKnownScalar(const std::string& name) {
  static const std::set<std::string> kNames = {"cast",
                                               "coalesce",
                                               "current_database",
                                               "current_schema",
                                               "current_schemas",
                                               "current_setting",
                                               "_pg_current_setting",
                                               "gen_random_uuid",
                                               "now",
                                               "parse_ident",
                                               "pg_backend_pid",
                                               "pg_is_in_recovery",
                                               "random",
                                               "regexp_split_to_array",
                                               "string_to_array",
                                               "trim",
                                               "version"};
  return kNames.count(name) > 0;
}

bool MakesRecords(const std::string& name) {
  return name == "json_to_record" || name == "jsonb_to_record" || name == "json_to_recordset" ||
         name == "jsonb_to_recordset";
}

/// Whether DuckDB would need a join for the function at `call`, which reads columns of other items. It does for more
/// than one list or column, for an outer join, and for a condition after `end` on one of the function's `names`.
bool NeedsJoin(const Tokens& tokens, size_t call, size_t end, size_t columns_read, const Names& names,
               bool has_one_list = true) {
  constexpr size_t kLongestCondition = 1000;
  const size_t before = call - (tokens.Is(call - 1, "lateral") ? 2 : 1);
  if (columns_read == 0 || !tokens.IsAny(before, {",", "join"})) return false;
  if (columns_read > 1 || !has_one_list || tokens.IsAny(before - 1, {"left", "outer"})) return true;
  for (size_t at = end; at < end + kLongestCondition && !tokens.IsAny(at, {"group", "order", "union"}); at++) {
    if (std::find(names.begin(), names.end(), tokens.Name(at)) != names.end()) return true;
  }
  return false;
}

Term FieldOfRecord(const std::string& name, const TypeName& type) {
  if (!type.type || type.type->is_array) {
    throw SqlError("0A000", "the type of " + Quoted(name) + " is not supported in a record. Make it jsonb");
  }
  const Terms arguments = {Typed("_record", {Term("_pg_record")}), Term(SqlString(name))};
  const Term text = Typed("->>", arguments);
  const Oid oid = type.type->element->oid;
  if (oid != Oid::kJson && oid != Oid::kJsonb) return CastTo(text, type);
  return "CASE WHEN " + text.sql + " IS NOT NULL THEN " + CastTo(Typed("->", arguments), type).sql + " END";
}

}  // namespace

std::string Translator::FromItem() {
  std::string sql;
  if (tokens_.IsName(at_) && Sees(":", 1)) sql = TakeText(2) + " ";  // DuckDB's `alias: table`.
  const bool has_alias = !sql.empty();
  const bool is_lateral = Sees("lateral");
  if (is_lateral) sql += TakeText() + " ";
  if (Sees("(") && (is_lateral || !OpensQuery(at_))) {
    return sql + BracketedClauses(OpensQuery(at_) ? Place::kLateral : Place::kJoins);
  }
  size_t last = at_;
  while (tokens_.Is(last + 1, ".") && tokens_.IsName(last + 2)) last += 2;
  const bool is_call = tokens_.IsName(at_) && tokens_.Is(last + 1, "(") && !Sees("values");
  if (!has_alias && ((Sees("rows") && Sees("from", 1)) || (is_call && IsPostgresFunction()))) {
    return sql + Bounded(MakesRecords(tokens_.Name(at_)) ? Records() : TableFunction()).sql;
  }
  return is_call ? sql + ReadCall(true).AsWritten().sql : sql;
}

/// Otherwise it is one of DuckDB's table functions, or a table macro.
bool Translator::IsPostgresFunction() const {
  if (!Sees("(", 1)) return false;
  const std::string name = tokens_.Name(at_);
  if (name == "unnest") return !tokens_.IsAny(FindKeyword(tokens_, at_ + 2, {",", ")"}) + 2, {":", "=>", "="});
  if (name == "repeat") return tokens_.KindAt(at_ + 2) == Tokens::Kind::kString;               // DuckDB's gives rows.
  if (name == "json_each") return tokens_.Is(FindKeyword(tokens_, at_ + 2, {",", ")"}), ")");  // DuckDB's has a path.
  return vocabulary_.typed.count(name) > 0 || IsKnownScalar(name);
}

void Translator::ReadRowSources(std::vector<RowSource>& sources) {
  const std::string name = tokens_.Name(at_);
  if (!IsPostgresFunction()) throw SqlError("0A000", Quoted(name) + " is not supported in ROWS FROM. Join it instead");
  const auto rows = vocabulary_.giving_rows.find(name);
  if (name == "unnest") {
    for (const Term& array : ReadCall().arguments) sources.push_back({name, ElementsOf(array), {}, {}});
  } else if (rows != vocabulary_.giving_rows.end()) {
    const size_t columns_before = columns_read_;
    const FunctionCall call = ReadCall();
    // DuckDB would reverse a streamed series that depends on another item of FROM.
    const bool is_streamed = name == "generate_series" && call.arguments.size() > 1 && columns_read_ == columns_before;
    sources.push_back({name, Call(call).AllRows(), rows->second, is_streamed ? call.arguments : Terms()});
  } else {
    const Term value = Primary();
    sources.push_back({value.name, "[" + value.sql + "]", {}, {}});
  }
}

std::string Translator::TableFunction() {
  const Level level(*this);
  const size_t begin = at_;
  const size_t columns_before = columns_read_;
  std::vector<RowSource> sources;
  const bool is_list = TakeAll({"rows", "from", "("});
  do {
    ReadRowSources(sources);
  } while (is_list && Take(","));
  if (is_list) Expect(")");
  if (sources.empty()) Fail();
  const bool is_numbered = TakeAll({"with", "ordinality"});
  const std::string alias = TakeAlias().value_or(sources[0].function);

  Names names;
  for (const RowSource& source : sources) {
    if (source.columns.empty()) names.push_back(sources.size() == 1 ? alias : source.function);
    names.insert(names.end(), source.columns.begin(), source.columns.end());
  }
  if (is_numbered) names.emplace_back("ordinality");
  if (Take("(")) {
    size_t given = 0;
    do {
      if (given == names.size()) throw SqlError("42P10", Quoted(alias) + " has fewer columns than names for them");
      names[given++] = TakeName();
    } while (Take(","));
    Expect(")");
  }
  const size_t columns_read = columns_read_ - columns_before;
  const bool is_simple = sources.size() == 1 && !is_numbered;
  // DuckDB's own lets its column be called `unnest` as well.
  if (is_simple && sources[0].function == "unnest" && (columns_read == 0 || column_spellings_.count("unnest") > 0)) {
    return "unnest(" + sources[0].list.sql + ") AS " +
           (names[0] == alias ? SqlName(alias) : AliasWithColumns(alias, names));
  }
  const std::string named = AliasWithColumns(alias, WithDuplicatesMarked(names));
  names.push_back(alias);
  const bool is_column = sources[0].list.sql.find('(') == std::string::npos;
  const bool needs_join = NeedsJoin(tokens_, begin, at_, columns_read, names, is_simple || is_column);
  return "(" + Unnested(sources, is_numbered, needs_join) + ") AS " + named;
}

/// `jsonb_to_recordset(documents) AS t(id int, name text)`
std::string Translator::Records() {
  const size_t begin = at_;
  const size_t columns_before = columns_read_;
  const FunctionCall call = ReadCall();
  if (call.arguments.size() != 1) Fail();
  const std::string type = StartsWith(call.name, "jsonb") ? "jsonb" : "json";
  const Term given = Typed("::" + type, call.arguments);
  const Term list = EndsWith(call.name, "set") ? Typed(type + "_array_elements", {given}) : Term("[" + given.sql + "]");
  const std::string alias = TakeAlias().value_or(call.name);
  Expect("(");
  Names names;
  Terms fields;
  do {
    names.push_back(TakeName());
    const TypeName field_type = ReadTypeName(tokens_, at_);
    at_ = field_type.end;
    fields.push_back(FieldOfRecord(names.back(), field_type));
  } while (Take(","));
  Expect(")");
  const std::string named = AliasWithColumns(alias, names);
  names.push_back(alias);
  const bool needs_join = NeedsJoin(tokens_, begin, at_, columns_read_ - columns_before, names);
  const std::string records = Unnested({{call.name, list, {}, {}}}, false, needs_join);
  return "(SELECT " + SqlOf(fields) + " FROM (" + records + ") AS _pg_records(_pg_record)) AS " + named;
}

std::optional<std::string> Translator::TakeAlias() {
  const bool has_alias = Take("as") ? !Sees("(") : IsBareAlias(tokens_, at_);
  return has_alias ? std::optional(TakeName()) : std::nullopt;
}

std::string Translator::TakeName() {
  if (!tokens_.IsName(at_)) Fail();
  return tokens_.Name(at_++);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

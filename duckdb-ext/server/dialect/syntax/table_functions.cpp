// Functions in FROM. One that gives rows is a list to DuckDB, and becomes a subquery that unnests it.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/column_names.hpp"
#include "server/dialect/syntax/query_outline.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {

/// The rows of one function, or of one argument of `unnest`.
struct RowSource {
  std::string function;
  /// Its arguments, if it is a series that is the same for all rows of the query.
  Terms series;
  Term list;
  /// The names of its OUT parameters.
  std::vector<std::string> columns;
};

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

/// Whole numbers come from DuckDB's table function, which makes no list. One of the two branches is empty.
std::string StreamedSeries(const Terms& arguments) {
  const auto with = [&](const char* name, const std::string& first) {
    Terms all = arguments;
    all.insert(all.begin(), first);
    return Typed(name, all);
  };
  Terms bounds;
  while (bounds.size() < arguments.size())
    bounds.push_back(with("_streamed argument", std::to_string(bounds.size() + 1)));
  return "SELECT " + with("_streamed value", "_pg_number").sql + " FROM generate_series(" + SqlOf(bounds) +
         ") AS _pg_series(_pg_number) UNION ALL SELECT unnest(" + Typed("_list unless streamed", arguments).sql + ")";
}

/// Side by side, with nulls after the shorter ones.
std::string Unnested(const std::vector<RowSource>& sources, bool is_numbered) {
  const RowSource& first = sources[0];
  // DuckDB plans these forms without a join, if it can, which keeps the order of the rows.
  if (sources.size() == 1 && !is_numbered) {
    if (!first.series.empty()) return StreamedSeries(first.series);
    return "SELECT unnest(" + first.list.sql + (first.columns.size() > 1 ? ", max_depth := 2)" : ")");
  }
  Names lists;
  Names lengths;
  Names columns;
  for (const RowSource& source : sources) {
    const std::string name = "_pg_list_" + std::to_string(lists.size());
    lists.push_back(source.list.sql + " AS " + name);
    lengths.push_back("len(" + name + ")");
    if (source.columns.size() <= 1) {
      columns.push_back("unnest(" + name + ")");
      continue;
    }
    for (const std::string& field : source.columns) {
      columns.push_back("struct_extract(unnest(" + name + "), " + SqlString(field) + ")");
    }
  }
  if (is_numbered) columns.push_back("unnest(generate_series(1, greatest(" + Join(lengths, ", ") + ")))");
  return "SELECT " + Join(columns, ", ") + " FROM (SELECT " + Join(lists, ", ") + ")";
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
  return is_call ? sql + ReadCall().AsWritten().sql : sql;
}

/// Otherwise it is one of DuckDB's table functions, or a table macro.
bool Translator::IsPostgresFunction() const {
  if (!Sees("(", 1)) return false;
  const std::string name = tokens_.Name(at_);
  if (name == "unnest") return !tokens_.IsAny(FindKeyword(tokens_, at_ + 2, {",", ")"}) + 2, {":", "=>", "="});
  if (name == "repeat") return false;
  return vocabulary_.typed.count(name) > 0 || IsKnownScalar(name);
}

void Translator::ReadRowSources(std::vector<RowSource>& sources) {
  const std::string name = tokens_.Name(at_);
  if (!IsPostgresFunction()) throw SqlError("0A000", Quoted(name) + " is not supported in ROWS FROM. Join it instead");
  const auto rows = vocabulary_.giving_rows.find(name);
  if (name == "unnest") {
    for (const Term& array : ReadCall().arguments) sources.push_back({name, {}, ElementsOf(array), {}});
  } else if (rows != vocabulary_.giving_rows.end()) {
    const size_t columns_before = columns_read_;
    const FunctionCall call = ReadCall();
    // DuckDB would reverse a streamed series that depends on another item of FROM.
    const bool is_streamed = name == "generate_series" && call.arguments.size() > 1 && columns_read_ == columns_before;
    sources.push_back({name, is_streamed ? call.arguments : Terms(), Call(call).AllRows(), rows->second});
  } else {
    const Term value = Primary();
    sources.push_back({value.name, {}, "[" + value.sql + "]", {}});
  }
}

std::string Translator::TableFunction() {
  const Level level(*this);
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
  // DuckDB's own lets its column be called `unnest` as well, and keeps the order of the rows that it is joined to.
  if (sources.size() == 1 && sources[0].function == "unnest" && !is_numbered) {
    return "unnest(" + sources[0].list.sql + ") AS " +
           (names[0] == alias ? SqlName(alias) : AliasWithColumns(alias, names));
  }
  return "(" + Unnested(sources, is_numbered) + ") AS " + AliasWithColumns(alias, WithDuplicatesMarked(names));
}

/// `jsonb_to_recordset(documents) AS t(id int, name text)`
std::string Translator::Records() {
  const FunctionCall call = ReadCall();
  if (call.arguments.size() != 1) Fail();
  const std::string type = StartsWith(call.name, "jsonb") ? "jsonb" : "json";
  const Term given = Typed("::" + type, call.arguments);
  const std::string rows =
      EndsWith(call.name, "set") ? "unnest(" + Typed(type + "_array_elements", {given}).sql + ")" : given.sql;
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
  return "(SELECT " + SqlOf(fields) + " FROM (SELECT " + rows + " AS _pg_record)) AS " + AliasWithColumns(alias, names);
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

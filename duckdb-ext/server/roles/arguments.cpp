#include "server/roles/arguments.hpp"

#include "core/base/sql_error.hpp"
#include "engine/api.hpp"

namespace duckseal::roles {
namespace {

constexpr size_t kChunkRows = 2048;
constexpr size_t kMostChoicesShown = 20;

/// Whether a value of that type is all of the text that it was cast from.
std::string IsWhole(const std::string& value, const std::string& type, const std::string& text) {
  if (!IsExactNumber(type)) return value + " IS NOT NULL";
  return value + "::VARCHAR::DOUBLE = TRY_CAST(" + text + " AS DOUBLE)";
}

/// On `value`, which has the parameter's type, and on the `$text` that it was cast from.
std::string ConditionOf(const Parameter& parameter) {
  const auto constant = [&](const std::string& text) { return SqlString(text) + "::" + parameter.type; };
  std::vector<std::string> conditions = {IsWhole("value", parameter.type, "$text")};
  // DuckDB takes NaN for the largest number.
  if (parameter.min && (parameter.type == "FLOAT" || parameter.type == "DOUBLE")) {
    conditions.emplace_back("NOT isnan(value)");
  }
  if (parameter.min) conditions.push_back("value >= " + constant(*parameter.min));
  if (parameter.max) conditions.push_back("value <= " + constant(*parameter.max));
  std::vector<std::string> choices;
  choices.reserve(parameter.choices.size());
  for (const std::string& choice : parameter.choices) choices.push_back(constant(choice));
  if (!choices.empty()) conditions.push_back("value IN (" + Join(choices, ", ") + ")");
  return Join(conditions, " AND ");
}

std::string WhatItTakes(const Parameter& parameter) {
  std::string text = "the parameter " + Quoted(parameter.name) + " takes a value of type " + parameter.type;
  if (parameter.min) text += ", at least " + *parameter.min;
  if (parameter.max) text += ", at most " + *parameter.max;
  if (parameter.choices.size() > kMostChoicesShown) return text + ", among those that the data owner has listed";
  return parameter.choices.empty() ? text : text + ", one of: " + Join(parameter.choices, ", ");
}

cxx::Value AcceptValue(stores::JobDatabase& database, const Parameter& parameter, const CallArgument& argument) {
  cxx::Connection& connection = database.Connection();
  std::optional<cxx::Value> value;
  if (argument.size() == 1 && argument.front()) {
    std::vector<cxx::NamedParam> text;
    text.push_back({"text", TextValue(connection.GetFactory(), argument.front().value_or(""))});
    const std::string cast = "SELECT TRY_CAST($text AS " + parameter.type + ") AS value";
    const std::string query = "FROM (" + cast + ") WHERE " + ConditionOf(parameter);
    database.Complete(connection.Execute(connection.ParseSQL(query).Next(), text),
                      [&](const cxx::DataChunk& chunk) { value = chunk.GetVector(0).GetValue(0); });
  }
  if (!value) throw SqlError("22023", WhatItTakes(parameter));
  return std::move(*value);
}

cxx::ColumnDataCollection RowsOf(cxx::Factory& factory, const CallArgument& cells, size_t width) {
  std::vector<cxx::LogicalType> types;
  while (types.size() < width) types.push_back(factory.CreateType(cxx::LogicalTypeId::VARCHAR));
  cxx::ColumnDataCollection rows(factory, types);
  for (size_t first = 0; first < cells.size() / width; first += kChunkRows) {
    const size_t count = std::min(kChunkRows, cells.size() / width - first);
    const cxx::DataChunk chunk(factory, types);
    for (size_t column = 0; column < width; column++) {
      cxx::Vector vector = chunk.GetVector(column);
      FillWithTexts(vector, count, [&](size_t row) -> auto& { return cells[(first + row) * width + column]; });
    }
    rows.Append(chunk);
  }
  return rows;
}

/// A person who is in the list a million times would stand out of any sum, however large their group.
void KeepOneRowForEachKey(cxx::Connection& connection, const Parameter& list, const std::string& subject) {
  const std::string table = "temp.main." + SqlName(list.name);
  const std::string& key = list.columns.front().name;
  Run(connection,
      "CREATE OR REPLACE TEMP TABLE " + SqlName(list.name) + " AS SELECT DISTINCT * FROM " + table + " ORDER BY ALL");
  const auto counts = TextRows(connection, "SELECT count(*), count(DISTINCT " + SqlName(key) + ") FROM " + table)[0];
  if (counts[0] != counts[1]) {
    throw SqlError("22023", subject + " has several different rows for one " + Quoted(key) + ". Give it one for each");
  }
  if (std::stoull(counts[0]) < list.min_rows) {
    throw SqlError("22023", subject + " needs at least " + std::to_string(list.min_rows) + " different rows, and has " +
                                counts[0]);
  }
}

void AcceptList(stores::JobDatabase& database, const Parameter& list, const CallArgument& cells) {
  const std::string subject = "the table for " + Quoted(list.name);
  const size_t count = cells.size() / list.columns.size();
  if (count > kMostListRows) throw SqlError("54000", subject + " has more than 1,000,000 rows. Give it fewer");

  std::vector<std::string> values;
  std::vector<std::string> conditions;
  for (const Column& column : list.columns) {
    const std::string text = "given.col" + std::to_string(values.size() + 1);
    const std::string value = "TRY_CAST(" + text + " AS " + column.type + ")";
    values.push_back(value + " AS " + SqlName(column.name));
    conditions.push_back(IsWhole(value, column.type, text));
  }
  cxx::Connection& connection = database.Connection();
  const std::string table = "temp.main." + SqlName(list.name);
  std::vector<std::string> declared;
  for (const Column& column : list.columns) declared.push_back(SqlName(column.name) + " " + column.type);
  Run(connection, "CREATE TEMP TABLE " + SqlName(list.name) + " (" + Join(declared, ", ") + ")");
  const cxx::ColumnDataCollection given = RowsOf(connection.GetFactory(), cells, list.columns.size());
  cxx::SqlStatement insert = connection
                                 .ParseSQL("INSERT INTO " + table + " SELECT " + Join(values, ", ") +
                                           " FROM \"given rows\" AS given WHERE " + Join(conditions, " AND "))
                                 .Next();
  insert.AddCollection("given rows", given);
  if (const uint64_t bad = count - connection.Execute(insert).Drain(); bad > 0) {
    throw SqlError("22023", subject + " has " + std::to_string(bad) + " row(s) with NULL, or with a value that does " +
                                "not fit (" + Join(declared, ", ") + "). Mend or delete those rows");
  }
  KeepOneRowForEachKey(connection, list, subject);
}

}  // namespace

std::vector<cxx::NamedParam> AcceptArguments(stores::JobDatabase& database, const std::vector<Parameter>& parameters,
                                             const CallArguments& arguments) {
  if (arguments.size() != parameters.size()) throw SqlError("42883", "the query takes other parameters than these");
  std::vector<cxx::NamedParam> values;
  for (size_t i = 0; i < parameters.size(); i++) {
    if (parameters[i].IsList()) {
      AcceptList(database, parameters[i], arguments[i]);
    } else {
      values.push_back({parameters[i].name, AcceptValue(database, parameters[i], arguments[i])});
    }
  }
  return values;
}

}  // namespace duckseal::roles

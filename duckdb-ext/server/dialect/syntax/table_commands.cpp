// Statements that take a list of tables.

#include "server/dialect/syntax/scanner.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kMostTables = 1000;

/// As SQL.
std::string TakeTable(Scanner& scanner) {
  std::string table = SqlName(scanner.TakeName());
  while (scanner.Take(".")) table += "." + SqlName(scanner.TakeName());
  return table;
}

template <class TakeOne>
std::vector<std::string> TakeList(Scanner& scanner, const TakeOne& take_one) {
  std::vector<std::string> items;
  do {
    if (items.size() == kMostTables) throw SqlError("54000", "a statement may list 1,000 tables");
    items.push_back(take_one());
  } while (scanner.Take(","));
  return items;
}

}  // namespace

/// DuckDB keeps its statistics up to date, so this only finds the tables and columns.
Command ParseAnalyze(Scanner& scanner) {
  if (scanner.Sees("(")) scanner.TakeBracketed();
  scanner.Take("verbose");
  if (scanner.AtEnd()) return command::Nothing{"ANALYZE"};
  const auto take_query = [&] {
    const std::string table = TakeTable(scanner);
    std::string columns = "NULL";
    if (scanner.Take("(")) {
      columns = Join(TakeList(scanner, [&] { return SqlName(scanner.TakeName()); }), ", ");
      scanner.Expect(")");
    }
    return "SELECT " + columns + " FROM " + table + " LIMIT 0";
  };
  return command::Several{TakeList(scanner, take_query), "ANALYZE"};
}

Command ParseTruncate(Scanner& scanner) {
  scanner.Take("table");
  const auto take_statement = [&] {
    scanner.Take("only");
    return "DELETE FROM " + TakeTable(scanner);
  };
  command::Several truncate{TakeList(scanner, take_statement), "TRUNCATE TABLE"};
  if (scanner.Sees("restart")) {
    throw SqlError("0A000", "TRUNCATE cannot RESTART IDENTITY. Drop the table and create it again, or call setval");
  }
  scanner.Take({"continue", "identity"});
  if (scanner.Sees("cascade")) throw SqlError("0A000", "TRUNCATE cannot CASCADE. Name each table");
  scanner.Take("restrict");
  return truncate;
}

Command ParseDrop(Scanner& scanner) {
  if (!scanner.Sees("table") && !scanner.Sees("view") && !scanner.Sees("sequence") && !scanner.Sees("index")) {
    return command::Query{};
  }
  const std::string tag = "DROP " + Upper(scanner.TakeName());
  const std::string start = tag + (scanner.Take({"if", "exists"}) ? " IF EXISTS " : " ");
  std::vector<std::string> statements = TakeList(scanner, [&] { return start + TakeTable(scanner); });
  if (statements.size() == 1) return command::Query{};
  const bool cascades = scanner.Take("cascade");
  if (!cascades) scanner.Take("restrict");
  for (std::string& statement : statements) statement += cascades ? " CASCADE" : "";
  return command::Several{std::move(statements), tag};
}

}  // namespace duckseal::postgres

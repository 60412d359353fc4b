#include "server/roles/allowed_statements.hpp"

#include "core/base/sql_error.hpp"
#include "server/roles/token_cursor.hpp"

namespace duckseal::roles {
namespace {

using Type = cxx::StatementType;

[[noreturn]] void Refuse(cxx::Connection& connection, const std::string& sql) {
  TokenCursor tokens(connection, sql);
  std::string name = Upper(tokens.Raw());
  const bool has_object = tokens.Take({"create", "alter", "drop"});
  if (has_object && tokens.Take({"or"})) tokens.Take({"replace"});
  if (has_object && tokens.Take({"temp", "temporary"})) name += " TEMP";
  if (has_object) {
    name += " " + Upper(tokens.Raw());
  } else if (tokens.Take({"set", "reset"})) {
    if (tokens.Take({"global"})) name += " GLOBAL";
    tokens.Take({"session", "local"});
    name += " " + Quoted(tokens.Raw());
  }
  throw SqlError("42501", Printable(name) +
                              " is not allowed: analysts may run queries, transactions, cursors and COPY, change "
                              "PostgreSQL's settings, and make temporary tables, views and macros");
}

cxx::SqlStatement ParseOne(cxx::Connection& connection, const std::string& sql) {
  cxx::StatementIterator statements = connection.ParseSQL(sql, false);
  cxx::SqlStatement first = statements.Next();
  if (!first || statements.Next()) throw SqlError("42601", "a prepared statement holds exactly one command");
  return first;
}

/// Returns the command. Both DuckDB's verdict on the statement and its first words have to be acceptable.
// NOLINTNEXTLINE(misc-no-recursion): one level deep
std::string Check(cxx::Connection& connection, const std::string& sql, Type type, int depth = 0) {
  TokenCursor tokens(connection, sql);
  const auto object = [&](std::initializer_list<std::string_view> kinds) {
    std::string kind = Upper(tokens.Raw());
    if (!tokens.Take(kinds)) Refuse(connection, sql);
    return kind;
  };
  const auto check_rest = [&] {  // NOLINT(misc-no-recursion)
    const std::string inner = tokens.Rest();
    if (depth > 0) Refuse(connection, sql);
    Check(connection, inner, ParseOne(connection, inner).GetStatementType(), depth + 1);
  };
  // MULTI is what PIVOT and some ALTERs expand to, alone or inside another statement.
  const auto is = [&](Type wanted) { return type == wanted || type == Type::MULTI; };
  if (is(Type::CREATE) && tokens.Take({"create"})) {
    if (tokens.Take({"or"})) tokens.Take({"replace"});
    if (!tokens.Take({"temp", "temporary"})) {  // An index lives where its table does.
      tokens.Take({"unique"});
      return "CREATE " + object({"index"});
    }
    tokens.Take({"recursive"});
    // No type: it could take the name of one whose values the server reads from memory.
    return "CREATE " + object({"table", "view", "macro", "function", "sequence"});
  }
  if (is(Type::ALTER) && tokens.Take({"alter"})) return "ALTER " + object({"table", "view", "sequence"});
  if (type == Type::DROP && tokens.Take({"drop"}))
    return "DROP " + object({"table", "view", "macro", "function", "sequence", "type", "index"});
  if (type == Type::EXPLAIN && tokens.Take({"explain"})) {  // EXPLAIN ANALYZE runs its statement.
    tokens.Take({"analyze", "analyse"});
    if (StartsWith(tokens.Raw(), "(")) tokens.SkipPast(")");
    check_rest();
    return "EXPLAIN";
  }
  if (type == Type::PREPARE && tokens.Take({"prepare"})) {
    tokens.SkipPast("as");
    check_rest();
    return "PREPARE";
  }
  if (type == Type::SET && tokens.Take({"set", "reset"})) {
    if (tokens.Take({"variable"})) return "SET";
    Refuse(connection, sql);
  }
  if (type == Type::MULTI && tokens.Take({"pivot", "pivot_wider", "select", "from", "with", "("})) return "SELECT";
  switch (type) {
    case Type::SELECT:
    case Type::CALL:
    case Type::EXECUTE:
      return "SELECT";
    case Type::INSERT:
      return "INSERT";
    case Type::UPDATE:
      return "UPDATE";
    case Type::DELETE:
      return "DELETE";
    case Type::MERGE_INTO:
      return "MERGE";
    default:
      Refuse(connection, sql);
  }
}

}  // namespace

AllowedStatement ParseAllowed(cxx::Connection& connection, const std::string& sql) {
  cxx::SqlStatement statement = ParseOne(connection, sql);
  const Type type = statement.GetStatementType();
  std::string command = type == Type::SELECT ? "SELECT" : Check(connection, sql, type);
  return {std::move(statement), std::move(command)};
}

}  // namespace duckseal::roles

#include "server/statement.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"
#include "server/client_catalog.hpp"
#include "server/wire.hpp"

namespace duckseal::server {
namespace {

using Kind = Statement::Kind;
using Type = cxx::StatementType;

/// A statement's tokens without its comments, in lower case.
class Words {
 public:
  Words(cxx::Connection& connection, std::string_view sql) : sql_(sql) {
    for (const cxx::Token& token : connection.Tokenize(sql).tokens) {
      if (token.type != cxx::TokenType::COMMENT && token.type != cxx::TokenType::TERMINATOR) tokens_.push_back(token);
    }
  }

  bool AtEnd() const { return next_ >= tokens_.size(); }
  std::string_view Raw() const { return AtEnd() ? "" : sql_.substr(tokens_[next_].start, tokens_[next_].length); }
  std::string Rest() const { return AtEnd() ? "" : std::string(sql_.substr(tokens_[next_].start)); }

  bool Take(std::initializer_list<std::string_view> choices) {
    const bool found = !AtEnd() && std::find(choices.begin(), choices.end(), Lower(Raw())) != choices.end();
    next_ += found ? 1 : 0;
    return found;
  }

  /// The rest without spaces, and with each quoted text cut down to its quote.
  std::string Compact() {
    std::string compact;
    for (; !AtEnd(); next_++) compact += Lower(StartsWith(Raw(), "'") ? "'" : Raw());
    return compact;
  }

  void SkipPast(std::string_view word) {
    while (!AtEnd() && !Take({word})) next_++;
  }

 private:
  std::string_view sql_;
  std::vector<cxx::Token> tokens_;
  size_t next_ = 0;
};

[[noreturn]] void Refuse() {
  throw SqlError("42501",
                 "analysts may run queries and transactions, and make temporary tables, views and macros; this "
                 "statement is not allowed");
}

cxx::SqlStatement ParseOne(cxx::Connection& connection, const std::string& sql) {
  cxx::StatementIterator statements = connection.ParseSQL(sql, false);
  cxx::SqlStatement first = statements.Next();
  if (!first || statements.Next()) throw SqlError("42601", "a prepared statement holds exactly one command");
  return first;
}

std::string Upper(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

/// Returns the command tag. Both DuckDB's verdict on the statement and its first words have to be acceptable.
// NOLINTNEXTLINE(misc-no-recursion): one level deep
std::string Check(cxx::Connection& connection, const std::string& sql, Type type, int depth = 0) {
  Words words(connection, sql);
  const auto object = [&](std::initializer_list<std::string_view> kinds) {
    std::string kind = Upper(std::string(words.Raw()));
    if (!words.Take(kinds)) Refuse();
    return kind;
  };
  const auto check_rest = [&] {  // NOLINT(misc-no-recursion)
    const std::string inner = words.Rest();
    if (depth > 0) Refuse();
    Check(connection, inner, ParseOne(connection, inner).GetStatementType(), depth + 1);
  };
  // MULTI is what PIVOT and some ALTERs expand to, alone or inside another statement.
  const auto is = [&](Type wanted) { return type == wanted || type == Type::MULTI; };
  if (is(Type::CREATE) && words.Take({"create"})) {
    if (words.Take({"or"})) words.Take({"replace"});
    words.Take({"local"});
    if (!words.Take({"temp", "temporary"})) {  // An index lives where its table does.
      words.Take({"unique"});
      return "CREATE " + object({"index"});
    }
    words.Take({"recursive"});
    return "CREATE " + object({"table", "view", "macro", "function", "sequence", "type"});
  }
  if (is(Type::ALTER) && words.Take({"alter"})) return "ALTER " + object({"table", "view", "sequence"});
  if (type == Type::DROP && words.Take({"drop"}))
    return "DROP " + object({"table", "view", "macro", "function", "sequence", "type", "index"});
  if (type == Type::EXPLAIN && words.Take({"explain"})) {  // EXPLAIN ANALYZE runs its statement.
    words.Take({"analyze", "analyse"});
    if (StartsWith(words.Raw(), "(")) words.SkipPast(")");
    check_rest();
    return "EXPLAIN";
  }
  if (type == Type::PREPARE && words.Take({"prepare"})) {
    words.SkipPast("as");
    check_rest();
    return "PREPARE";
  }
  if (type == Type::SET && words.Take({"set", "reset"})) {
    if (words.Take({"variable"}) || (words.Take({"session"}) && words.Take({"timezone"}))) return "SET";
    Refuse();
  }
  if (type == Type::MULTI && words.Take({"pivot", "pivot_wider", "select", "from", "with", "("})) return "SELECT";
  switch (type) {
    case Type::SELECT:
    case Type::CALL:
    case Type::EXECUTE:
      return "SELECT";
    case Type::INSERT:
      return "INSERT 0";
    case Type::UPDATE:
      return "UPDATE";
    case Type::DELETE:
      return "DELETE";
    case Type::MERGE_INTO:
      return "MERGE";
    default:
      Refuse();
  }
}

/// What drivers set when they connect. The server's behaviour already matches.
bool IsDriverSetting(Words& words) {
  if (words.Take({"client_encoding", "names"})) {
    words.Take({"=", "to"});
    return words.Take({"'utf8'", "'utf-8'", "utf8", "'unicode'"});
  }
  if (words.Take({"search_path"}))
    return words.Take({"=", "to"}) && words.Take({"public", "'public'", "\"public\""}) && words.AtEnd();
  return words.Take({"application_name", "extra_float_digits", "datestyle", "intervalstyle", "client_min_messages",
                     "standard_conforming_strings", "characteristics", "transaction"});
}

/// Returns the SQL for DuckDB, if any, of statements that PostgreSQL spells differently.
std::optional<std::string> Translate(cxx::Connection& connection, Statement& statement) {
  const auto become = [&](Kind kind, const char* tag) {
    statement.kind = kind;
    statement.tag = tag;
  };
  Words words(connection, statement.text);
  if (words.AtEnd()) return std::nullopt;
  statement.kind = Kind::kOrdinary;
  // Every transaction is a snapshot of read-only data, which meets any isolation level.
  if (words.Take({"begin", "start"})) return become(Kind::kBegin, "BEGIN"), std::nullopt;
  const bool is_commit = words.Take({"commit", "end"});
  if (is_commit || words.Take({"rollback", "abort"})) {
    words.Take({"work", "transaction"});
    if (!words.AtEnd()) throw SqlError("0A000", "DuckDB has no savepoints or chained transactions");
    return become(is_commit ? Kind::kCommit : Kind::kRollback, is_commit ? "COMMIT" : "ROLLBACK"), std::nullopt;
  }
  if (words.Take({"savepoint", "release", "declare", "fetch"})) {
    throw SqlError("0A000", "savepoints and named cursors are not supported; set a fetch size to stream a result");
  }
  if (words.Take({"deallocate"})) {
    words.Take({"prepare"});
    const std::string name = words.Take({"all"})             ? ""
                             : StartsWith(words.Raw(), "\"") ? std::string(words.Raw())
                                                             : Lower(words.Raw());
    std::remove_copy(name.begin(), name.end(), std::back_inserter(statement.name), '"');
    return become(Kind::kDeallocate, "DEALLOCATE"), std::nullopt;
  }
  if (words.Take({"set"})) {
    words.Take({"session"});
    if (words.Take({"timezone"}) || (words.Take({"time"}) && words.Take({"zone"}))) {
      words.Take({"=", "to"});
      return "SET SESSION TimeZone = " + words.Rest();  // By default DuckDB would set it for every connection.
    }
    if (IsDriverSetting(words)) return become(Kind::kIgnored, "SET"), std::nullopt;
  } else if (words.Take({"show"})) {
    if (words.Take({"transaction", "transaction_isolation"}))
      return "SELECT 'repeatable read' AS transaction_isolation";
    if (words.Take({"standard_conforming_strings"})) return "SELECT 'on' AS standard_conforming_strings";
  }
  return TranslateCatalogQuery(statement.text).value_or(statement.text);
}

size_t HighestParameter(const cxx::SqlStatement& statement) {
  size_t highest = 0;
  for (const std::string_view name : statement.GetParameterNames()) {
    if (name.size() > 5 || name.find_first_not_of("0123456789") != std::string_view::npos) {
      throw SqlError("42P02", "parameters are written $1, $2 and so on");
    }
    highest = std::max<size_t>(highest, std::stoul(std::string(name)));
  }
  return highest;
}

}  // namespace

std::vector<std::string> SplitStatements(cxx::Connection& connection, const std::string& sql) {
  if (sql.find(';') == std::string::npos) return {sql};
  std::vector<std::string> statements;
  size_t start = 0;
  bool has_words = false;
  for (const cxx::Token& token : connection.Tokenize(sql).tokens) {
    if (token.type != cxx::TokenType::TERMINATOR) {
      has_words = has_words || token.type != cxx::TokenType::COMMENT;
      continue;
    }
    if (std::exchange(has_words, false)) statements.push_back(sql.substr(start, token.start - start));
    start = token.start + token.length;
  }
  if (has_words || statements.empty()) statements.push_back(sql.substr(start));
  return statements;
}

Statement Admit(cxx::Connection& connection, std::string text) {
  Statement statement;
  statement.text = std::move(text);
  if (const auto sql = Translate(connection, statement)) {
    statement.parsed = ParseOne(connection, *sql);
    const Type type = statement.parsed->GetStatementType();
    statement.tag = type == Type::SELECT ? "SELECT" : Check(connection, *sql, type);
    statement.parameter_count = type == Type::PREPARE ? 0 : HighestParameter(*statement.parsed);
  }
  return statement;
}

bool IsListParameter(cxx::Connection& connection, const Statement& statement, size_t number) {
  const std::string text = Words(connection, statement.text).Compact();
  const std::string name = "$" + std::to_string(number);
  if (text.find("any(" + name + ")") != std::string::npos || text.find("all(" + name + ")") != std::string::npos)
    return true;
  const size_t cast = text.find(name + "::");
  if (cast == std::string::npos) return false;
  const size_t after_type = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", cast + name.size() + 2);
  return after_type != std::string::npos && text[after_type] == '[';
}

}  // namespace duckseal::server

#include "postgres/statement.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "postgres/client_catalog.hpp"
#include "postgres/wire.hpp"
#include "roles/admission.hpp"
#include "roles/words.hpp"

namespace duckseal::postgres {
namespace {

using Kind = Statement::Kind;
using roles::Words;
using Type = cxx::StatementType;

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
  if (words.Take({"begin", "start"})) {
    become(Kind::kBegin, "BEGIN");
    return std::nullopt;
  }
  const bool is_commit = words.Take({"commit", "end"});
  if (is_commit || words.Take({"rollback", "abort"})) {
    words.Take({"work", "transaction"});
    if (!words.AtEnd()) throw SqlError("0A000", "DuckDB has no savepoints or chained transactions");
    become(is_commit ? Kind::kCommit : Kind::kRollback, is_commit ? "COMMIT" : "ROLLBACK");
    return std::nullopt;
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
    become(Kind::kDeallocate, "DEALLOCATE");
    return std::nullopt;
  }
  if (words.Take({"set"})) {
    words.Take({"session"});
    if (words.Take({"timezone"}) || (words.Take({"time"}) && words.Take({"zone"}))) {
      words.Take({"=", "to"});
      return "SET SESSION TimeZone = " + words.Rest();  // By default DuckDB would set it for every connection.
    }
    if (IsDriverSetting(words)) {
      become(Kind::kIgnored, "SET");
      return std::nullopt;
    }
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

Statement ReadStatement(cxx::Connection& connection, std::string text) {
  Statement statement;
  statement.text = std::move(text);
  if (const auto sql = Translate(connection, statement)) {
    roles::Admitted admitted = roles::Admit(connection, *sql);
    statement.parsed = std::move(admitted.statement);
    statement.keeps_memory = admitted.keeps_memory;
    // The zero is where PostgreSQL once gave the new row's OID.
    statement.tag = admitted.command == "INSERT" ? "INSERT 0" : admitted.command;
    if (statement.parsed->GetStatementType() != Type::PREPARE) {
      statement.parameter_count = HighestParameter(*statement.parsed);
    }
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

}  // namespace duckseal::postgres

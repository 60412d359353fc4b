#include "server/dialect/statement.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/pg_catalog/sql_files.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/syntax/writes.hpp"
#include "server/dialect/typing/meanings.hpp"
#include "server/roles/allowed_statements.hpp"

namespace duckseal::postgres {
namespace {

bool HasAny(const Tokens& tokens, std::initializer_list<std::string_view> words) {
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (tokens.IsAny(at, words)) return true;
  }
  return false;
}

/// DuckDB's SHOW also describes a table, and its SHOW ALL lists them.
bool IsDuckDbsShow(cxx::Connection& connection, const Statement& statement) try {
  const std::string name = statement.As<command::Show>()->name.value_or("");
  if (name.find('.') == std::string::npos) return false;
  connection.Bind(roles::ParseAllowed(connection, statement.text).statement);
  return true;
} catch (const std::exception&) {
  return false;
}

std::string ShowQuery(const command::Show& show) {
  if (!show.name) return "SELECT name, shown AS setting, '' AS description FROM _pg_settings()";
  return "SELECT _pg_current_setting(" + SqlString(*show.name) + ") AS " + SqlName(Settings::Spelling(*show.name));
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

void ReadWrites(Statement& statement, Tokens& tokens) {
  RefuseUnlikeWrites(tokens);
  statement.new_table = RespellDefinition(tokens);
  statement.change_beneath_views = ReadChangeBeneathViews(tokens);
  statement.has_returning = HasReturning(tokens);
  statement.repeated_matches = QueryForRepeatedMatches(tokens);
}

void CheckQuery(cxx::Connection& connection, Statement& statement, Tokens tokens) {
  ReadWrites(statement, tokens);
  statement.may_write =
      HasAny(tokens, {"insert", "update", "delete", "truncate", "merge", "create", "alter", "drop", "execute"});
  statement.may_leave_state = statement.may_write || HasAny(tokens, {"variable", "prepare", "setseed"});
  if (tokens.Is(0, "execute")) statement.executes = Lower(tokens.Name(1));
  if (const size_t open = tokens.Partner(tokens.Size() - 1);
      tokens.Is(0, "explain") && tokens.Is(open - 2, "execute")) {
    statement.executes = Lower(tokens.Name(open - 1));
  }
  if (tokens.Is(0, "prepare")) {
    const size_t as = tokens.Is(2, "(") ? tokens.Partner(2) + 1 : 2;
    statement.prepares = {Lower(tokens.Name(1)), std::string(tokens.Text(as + 1, tokens.Size()))};
    statement.undo = "DEALLOCATE " + SqlName(tokens.Name(1));
  }
  if (tokens.Is(0, "set") && tokens.Is(1, "variable")) statement.undo = "RESET VARIABLE " + SqlName(tokens.Name(2));
  statement.rewritten = Rewrite(std::move(tokens), NamesInPgCatalog(), AllMeanings().ItsVocabulary());
  roles::AllowedStatement allowed = roles::ParseAllowed(connection, statement.rewritten.sql);
  const cxx::StatementType type = allowed.statement.GetStatementType();
  statement.expands = type == cxx::StatementType::MULTI;
  // The zero is where PostgreSQL once gave the new row's OID.
  statement.tag = allowed.command == "INSERT" ? "INSERT 0" : allowed.command;
  if (type != cxx::StatementType::PREPARE) statement.parameter_count = HighestParameter(allowed.statement);
  statement.first_tree = std::move(allowed.statement);
}

}  // namespace

cxx::SqlStatement Statement::Tree(cxx::Connection& connection) const {
  std::optional<cxx::SqlStatement> tree = std::exchange(first_tree, std::nullopt);
  if (tree) return std::move(*tree);
  return roles::ParseAllowed(connection, with_typed_arguments.empty() ? rewritten.sql : with_typed_arguments).statement;
}

bool Statement::ReturnsRows(const cxx::Schema& schema) const {
  return MayReturnRows() && (!CountsRows() || schema.GetFieldCount() > 0);
}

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
  Tokens tokens(text);
  statement.text = std::move(text);
  statement.command = ParseCommand(tokens);
  if (statement.As<command::Show>() != nullptr && IsDuckDbsShow(connection, statement)) {
    statement.command = command::Query{};
  }
  const auto check_inner = [&](const std::string& query, const std::string& outer) {
    CheckQuery(connection, statement, Tokens(query));
    if (statement.tag != "SELECT") throw SqlError("42501", outer + " takes only a query, not " + statement.tag);
  };
  if (statement.As<command::Query>() != nullptr) {
    CheckQuery(connection, statement, std::move(tokens));
  } else if (const auto* show = statement.As<command::Show>()) {
    check_inner(ShowQuery(*show), "SHOW");
    statement.command = command::Query{};
    statement.tag = "SHOW";
  } else if (const auto* several = statement.As<command::Several>()) {
    statement.tag = several->tag;
    statement.may_leave_state = several->tag != "ANALYZE";
  } else if (const auto* declare = statement.As<command::Declare>()) {
    check_inner(declare->query, "DECLARE");
  } else if (const auto* copy = statement.As<command::CopyOut>()) {
    check_inner(copy->query, "COPY");
  } else if (const auto* load = statement.As<command::CopyIn>()) {
    // This query only tells the columns and their types.
    check_inner("SELECT " + (load->columns.empty() ? "*" : load->columns) + " FROM " + load->table, "COPY");
    statement.may_write = statement.may_leave_state = true;
  }
  return statement;
}

}  // namespace duckseal::postgres

#include "server/pgwire/execute_arguments.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

/// The protocol's limit.
constexpr size_t kMostParameters = 65535;

struct Argument {
  /// Counted from 0.
  size_t index;
  size_t begin;
  size_t end;
};

/// Leaves out its name, as in `low := 1`, and any brackets around it.
Argument Bare(const Tokens& tokens, Argument argument, const SqlParameters& parameters) {
  auto& [index, begin, end] = argument;
  const size_t sign = tokens.Is(begin + 1, "=>") ? 1 : tokens.Is(begin + 1, ":") && tokens.Is(begin + 2, "=") ? 2 : 0;
  if (const auto named = parameters.numbers.find(Lower(tokens.Name(begin)));
      sign > 0 && named != parameters.numbers.end()) {
    index = named->second - 1;
    begin += 1 + sign;
  }
  while (tokens.Is(begin, "(") && tokens.Partner(begin) == end - 1) {
    begin++;
    end--;
  }
  return argument;
}

/// Those in the brackets that end the statement.
std::vector<Argument> ArgumentsIn(const Tokens& tokens, const SqlParameters& parameters) {
  const size_t close = tokens.Size() - 1;
  std::vector<Argument> arguments;
  if (!tokens.Is(close, ")") || tokens.Partner(close) > close) return arguments;
  size_t begin = tokens.Partner(close) + 1;
  for (size_t at = begin; at <= close; at++) {
    if (at == close || tokens.Is(at, ",")) {
      arguments.push_back(Bare(tokens, {arguments.size(), std::exchange(begin, at + 1), at}, parameters));
    } else if (tokens.Partner(at) > at && tokens.Partner(at) < close) {
      at = tokens.Partner(at);
    }
  }
  return arguments;
}

}  // namespace

SqlParameters ParametersOf(const Rewritten& prepare) {
  const Tokens whole(prepare.sql);
  const Tokens tokens{std::string(whole.Text(3, whole.Size()))};  // The declared types have become casts.
  SqlParameters parameters;
  size_t count = 0;
  Edits numbered;
  for (size_t at = 0; at < tokens.Size(); at++) {
    count = std::max(count, tokens.ParameterNumber(at));
    if (tokens.Is(at, "$") && tokens.IsName(at + 1)) {
      const size_t number = parameters.numbers.emplace(Lower(tokens.Name(at + 1)), count + 1).first->second;
      count = std::max(count, number);
      numbered.Replace(at, at + 2, " $" + std::to_string(number) + " ");
    } else if (tokens.KindAt(at) == Tokens::Kind::kOperator && tokens.Text(at).find('?') != std::string_view::npos) {
      std::string text;
      for (const char c : tokens.Text(at)) text += c == '?' ? " $" + std::to_string(++count) + " " : std::string(1, c);
      numbered.Replace(at, text);
    }
  }
  Statement query;
  if (count > 0 && count <= kMostParameters) {
    query.parameter_count = count;
    query.rewritten = prepare;
    query.rewritten.sql = numbered.Apply(tokens);
  }
  parameters.query = std::make_unique<Prepared>(std::move(query), std::vector<uint32_t>());
  return parameters;
}

std::string WithTypedArguments(cxx::Connection& connection, const std::string& sql, const SqlParameters& parameters) {
  const Tokens tokens(sql);
  Prepared& query = *parameters.query;
  const std::vector<Argument> given = ArgumentsIn(tokens, parameters);
  if (given.size() != query.ItsStatement().parameter_count) return sql;  // DuckDB says what is wrong.
  Arguments quoted;
  quoted.values.resize(given.size());
  Edits edits;
  for (const auto& [index, begin, end] : given) {
    if (end == begin + 1 && tokens.KindAt(begin) == Tokens::Kind::kString) {
      quoted.values[index] = tokens.String(begin);
      edits.Replace(begin, " " + query.AsConstant(connection, quoted, index) + " ");
    }
  }
  return edits.Apply(tokens);
}

}  // namespace duckseal::postgres

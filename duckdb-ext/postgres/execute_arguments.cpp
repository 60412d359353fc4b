#include "postgres/execute_arguments.hpp"

#include <algorithm>

namespace duckseal::postgres {
namespace {

/// The protocol's limit.
constexpr size_t kMostParameters = 65535;

struct Span {
  size_t begin;
  size_t end;
};

/// Those in the brackets that end the statement, each without any brackets around it.
std::vector<Span> ArgumentsIn(const Tokens& tokens) {
  const size_t close = tokens.Size() - 1;
  std::vector<Span> arguments;
  if (!tokens.Is(close, ")") || tokens.Partner(close) > close) return arguments;
  size_t begin = tokens.Partner(close) + 1;
  for (size_t at = begin; at <= close; at++) {
    if (at == close || tokens.Is(at, ",")) {
      Span span{std::exchange(begin, at + 1), at};
      while (tokens.Is(span.begin, "(") && tokens.Partner(span.begin) == span.end - 1)
        span = {span.begin + 1, span.end - 1};
      arguments.push_back(span);
    } else if (tokens.Partner(at) > at && tokens.Partner(at) < close) {
      at = tokens.Partner(at);
    }
  }
  return arguments;
}

}  // namespace

std::unique_ptr<Prepared> ParametersOf(const Rewritten& prepare) {
  const Tokens tokens(prepare.sql);
  Statement query;
  query.rewritten = prepare;
  query.rewritten.sql = tokens.Text(3, tokens.Size());  // The declared types have become casts.
  for (size_t at = 0; at < tokens.Size(); at++) {
    query.parameter_count = std::max(query.parameter_count, std::min(tokens.ParameterNumber(at), kMostParameters));
  }
  if (query.parameter_count == 0) query.rewritten.sql = std::string();
  return std::make_unique<Prepared>(std::move(query), std::vector<uint32_t>());
}

std::string WithTypedArguments(cxx::Connection& connection, const std::string& sql, Prepared& query) {
  const Tokens tokens(sql);
  const std::vector<Span> spans = ArgumentsIn(tokens);
  if (spans.size() != query.Source().parameter_count) return sql;  // DuckDB says what is wrong.
  const auto& exact = query.Source().rewritten.exact_parameters;
  Arguments arguments;
  Edits edits;
  for (size_t i = 0; i < spans.size(); i++) {
    const auto [begin, end] = spans[i];
    const bool is_quoted = end == begin + 1 && tokens.KindAt(begin) == Tokens::Kind::kString;
    arguments.values.push_back(is_quoted ? std::optional(tokens.String(begin)) : std::nullopt);
    if (is_quoted) {
      edits.Replace(begin, " " + query.AsConstant(connection, arguments, i) + " ");
    } else if (const auto type = exact.find(i + 1); type != exact.end() && !type->second.is_array && begin < end) {
      // Its cast to `numeric` is gone, since DuckDB's has three places. This makes a decimal and loses no digit.
      edits.Prepend(begin, "(");
      edits.Append(end - 1, ") + CAST(0 AS DECIMAL(1,0))");
    }
  }
  return edits.Apply(tokens);
}

}  // namespace duckseal::postgres

// Functions that put values of any type into a text.

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/quoting.hpp"
#include "server/dialect/values/strings.hpp"

namespace duckseal::postgres::functions {
namespace {

/// What a client would be sent. Only for two types is that not the cast to text.
std::string Output(const TypedCall& call, size_t number) {
  const std::string value = TypedCall::Given(number);
  const SqlType& type = call.Type(number);
  if (type.Is(Oid::kBool)) return "left(CAST(" + value + " AS VARCHAR), 1)";
  if (type.Is(Oid::kBpchar)) return "pg._with_padding(" + value + ")";
  if (type.Is(Oid::kText) || type.IsUnknown()) return call.As(number, SqlType::Of(Oid::kText));
  return "pg.\"::text\"(" + value + ")";
}

std::string OutputsFrom(const TypedCall& call, size_t first) {
  std::vector<std::string> outputs;
  for (size_t number = first; number <= call.Count(); number++) outputs.push_back(Output(call, number));
  return Join(outputs, ", ");
}

std::string FormatCall(TypedCall& call) {
  const std::string layout = call.Constant(1).value_or("");
  if (layout.find('%') == std::string::npos && layout.find('{') != std::string::npos) {
    throw SqlError("0A000", "format() puts its arguments where %s stands. For DuckDB's {}, write main.format(...)");
  }
  return "pg._format($1, [" + OutputsFrom(call, 2) + "])";
}

void AddOutputs(Meanings& meanings) {
  meanings.Custom("_output(any)", [](TypedCall& call) { return Output(call, 1); });
  meanings.Custom("_outputs(anyarray)", [](TypedCall& call) {
    return call.Converted(1).oid == Oid::kText ? "$1" : "list_transform($1, lambda _e: pg._output(_e))";
  });
}

void AddJoining(Meanings& meanings) {
  meanings.Sql("||(text, text)", "$1 || $2");
  meanings.Sql("||(text, anynonarray)", R"($1 || pg."::text"(given(2)))");
  meanings.Sql("||(anynonarray, text)", R"(pg."::text"(given(1)) || $2)");
  meanings.Custom("concat(any...)", [](TypedCall& call) { return "concat(" + OutputsFrom(call, 1) + ")"; });
  meanings.Custom("concat_ws(text, any...)",
                  [](TypedCall& call) { return "concat_ws($1, " + OutputsFrom(call, 2) + ")"; });
  meanings.Sql("concat variadic(anyarray)", "pg.array_to_string($1, '')");
  meanings.Sql("concat_ws variadic(text, anyarray)", "pg.array_to_string($2, $1)");
  meanings.Sql("array_to_string(anyarray, text)", "pg._join(pg._outputs($1), $2, NULL)");
  meanings.Sql("array_to_string(anyarray, text, text)", "pg._join(pg._outputs($1), $2, $3)");
  meanings.Native("_join", strings::Joined);
}

void AddQuoting(Meanings& meanings) {
  meanings.Sql("format(text)", "pg._format($1, NULL)");
  meanings.Custom("format(text, any...)", FormatCall);
  meanings.Sql("format variadic(text, anyarray)", "pg._format($1, pg._outputs($2))");
  meanings.Native("_format", [](Bytes layout, const std::optional<ArrayOf<Bytes>>& arguments) {
    return Format(layout, arguments.value_or(ArrayOf<Bytes>()));
  });
  meanings.Native("quote_ident", QuoteIdent);
  meanings.Native("quote_literal", [](Bytes text) { return QuoteNullable(text); });
  meanings.Native("quote_nullable", QuoteNullable);
  for (const std::string name : {"quote_literal", "quote_nullable"}) {
    meanings.Sql(name + "(any)", "pg." + name + R"((pg."::text"(given(1))))");
  }
  meanings.Native("parse_ident", ParseIdent);
  meanings.Sql("parse_ident(text)", "pg.parse_ident($1, true)");
}

}  // namespace

void AddConcatenation(Meanings& meanings) {
  AddOutputs(meanings);
  AddJoining(meanings);
  AddQuoting(meanings);
}

}  // namespace duckseal::postgres::functions

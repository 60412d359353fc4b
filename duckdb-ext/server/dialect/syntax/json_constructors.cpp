// The standard's JSON_OBJECT and JSON_ARRAY. Clients write them because the server says that it is PostgreSQL 16.

#include "core/base/sql_error.hpp"
#include "server/dialect/syntax/query_outline.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {

std::optional<Term> Translator::JsonConstructor() {
  if (!Sees("(", 1) || !SeesAny({"json_object", "json_array"})) return std::nullopt;
  const size_t returning = FindKeyword(tokens_, at_ + 2, {"returning"});
  if (!tokens_.Is(returning, "returning")) return std::nullopt;
  const bool is_object = Sees("json_object");
  const std::string name = tokens_.Name(at_);
  at_ += 2;
  Terms arguments;
  while (at_ < returning) {
    arguments.push_back(Expression());
    if (is_object) {
      if (!Take("value")) Expect(":");
      arguments.push_back(Expression());
    }
    if (!Take(",")) break;
  }
  const bool keeps_nulls = TakeAll({"null", "on", "null"}) || is_object || arguments.empty();
  if (!keeps_nulls || !TakeAll({"returning", "jsonb", ")"})) {
    throw SqlError("0A000",
                   name + " takes only NULL ON NULL RETURNING jsonb. Use json_build_object or json_build_array");
  }
  return Typed(is_object ? "jsonb_build_object" : "jsonb_build_array", arguments).Named(name);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

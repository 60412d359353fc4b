// Functions in FROM.

#include "core/base/text.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {

std::string Translator::FromItem() {
  std::string sql;
  if (tokens_.IsName(at_) && Sees(":", 1)) sql = TakeText(2) + " ";  // DuckDB's `alias: table`.
  if (Sees("lateral")) sql += TakeText() + " ";
  if (Sees("(") && !OpensQuery(at_)) {
    const size_t end = tokens_.Partner(at_++);
    sql += "(" + Clauses(end, true) + ")";
    Expect(")");
    return sql;
  }
  size_t last = at_;
  while (tokens_.Is(last + 1, ".") && tokens_.IsName(last + 2)) last += 2;
  const bool is_call = tokens_.IsName(at_) && tokens_.Is(last + 1, "(") && !Sees("values");
  return is_call ? sql + TableFunction() : sql;
}

std::string Translator::TableFunction() { return ReadCall().AsWritten().sql; }

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

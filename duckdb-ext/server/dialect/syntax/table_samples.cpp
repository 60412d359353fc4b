#include "core/base/sql_error.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {

void TableSamples(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "tablesample") || !tokens.IsAny(at + 1, {"system", "bernoulli"}) || !tokens.Is(at + 2, "("))
    return;
  const size_t last = tokens.Partner(at + 2) - 1;
  if (tokens.IsAny(last, {"%", "percent", "rows"})) return;  // DuckDB's own forms.
  if (last != at + 3 || tokens.KindAt(last) != Tokens::Kind::kNumber) {
    throw SqlError("0A000", "TABLESAMPLE takes only a number here. For another share, write WHERE random() < share");
  }
  // DuckDB's SYSTEM takes or leaves 2,048 rows at a time, which is far more than one of PostgreSQL's pages holds.
  pass.edits.Replace(at + 1, "bernoulli");
  pass.edits.Append(last, " PERCENT");
}

}  // namespace duckseal::postgres::rules

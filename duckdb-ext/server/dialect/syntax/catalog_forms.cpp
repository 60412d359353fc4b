#include "server/dialect/syntax/catalog_forms.hpp"

#include "server/dialect/syntax/table_names.hpp"

namespace duckseal::postgres::rules {

void SequenceNames(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.IsAny(at, {"nextval", "currval", "setval"}) || !tokens.Is(at + 1, "(")) return;
  if (tokens.Is(at + 3, "::") && tokens.Is(at + 4, "regclass")) pass.edits.Replace(at + 3, at + 5, "");
}

void OidVectors(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!pass.result.reads_pg_catalog || !tokens.Is(at, "proargtypes")) return;
  const size_t begin = tokens.Is(at - 1, ".") ? at - 2 : at;
  const bool is_argument = tokens.Is(begin - 1, "(") && tokens.IsAny(at + 1, {",", ")"});
  const size_t closing = tokens.Is(at + 1, "[") ? tokens.Partner(at + 1) : Tokens::kNowhere;
  if (!is_argument && closing == Tokens::kNowhere) return;
  pass.edits.Prepend(begin, "CAST(CAST(");
  pass.edits.Append(at, " AS BIGINT[]) AS pg_oid[])");  // DuckDB would drop the second cast alone.
  if (is_argument) return;
  const size_t colon = FindOutsideBrackets(tokens, at + 2, closing, {":"});
  const auto add_one = [&](size_t before, size_t after) {
    if (before + 1 >= after) return;
    pass.edits.Append(before, "1 + (");
    pass.edits.Prepend(after, ")");
  };
  add_one(at + 1, colon);
  add_one(colon, closing);
}

}  // namespace duckseal::postgres::rules

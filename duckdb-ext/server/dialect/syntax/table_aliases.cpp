#include <set>

#include "core/base/text.hpp"
#include "server/dialect/syntax/catalog_forms.hpp"
#include "server/dialect/syntax/query_outline.hpp"

namespace duckseal::postgres::rules {

void ReservedAliases(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (at != 0) return;
  // Before a dot, none of these can have DuckDB's meaning.
  std::set<std::string> aliases;
  for (size_t word = 0; word < tokens.Size(); word++) {
    if (tokens.Is(word + 1, ".") && !tokens.Is(word - 1, ".") && IsReservedOnlyByDuckDb(tokens, word) &&
        !tokens.Is(word, "by")) {
      aliases.insert(tokens.Name(word));
    }
  }
  for (size_t word = 0; !aliases.empty() && word < tokens.Size(); word++) {
    if (tokens.KindAt(word) != Tokens::Kind::kWord || aliases.count(tokens.Name(word)) == 0) continue;
    if (tokens.Is(word, "at") && tokens.Is(word + 1, "time")) continue;
    pass.edits.Replace(word, SqlName(tokens.Name(word)));
  }
}

}  // namespace duckseal::postgres::rules

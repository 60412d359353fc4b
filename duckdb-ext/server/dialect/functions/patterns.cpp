#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddPatterns(Meanings& meanings) {
  meanings.Sql("~~(text, text)", "like_escape($1, $2, chr(92))");
  meanings.Sql("~~*(text, text)", "ilike_escape($1, $2, chr(92))");
}

}  // namespace duckseal::postgres::functions

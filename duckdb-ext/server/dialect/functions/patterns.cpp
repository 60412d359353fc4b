#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {

void AddPatterns(Meanings& meanings) {
  for (const std::string name : {"~~", "~~*"}) {
    const std::string escaped = name == "~~" ? "like_escape" : "ilike_escape";
    // DuckDB's optimizer knows only the LIKE that has no escape character.
    meanings.Custom(name + "(text, text)", [=](TypedCall& call) {
      const bool is_plain = call.Constant(2).value_or("\\").find('\\') == std::string::npos;
      return is_plain ? "$1 " + name + " $2" : escaped + "($1, $2, chr(92))";
    });
    meanings.Sql(name + "(text, text, text)", escaped + "($1, $2, $3)");
  }
  meanings.Sql("~(text, text)", "regexp_matches($1, $2, 's')");
  meanings.Sql("~*(text, text)", "regexp_matches($1, $2, 'si')");
  for (const std::string name : {"~~", "~~*", "~", "~*"}) {
    meanings.Sql("!" + name + "(text, text)", "NOT pg.\"" + name + "\"($1, $2)");
  }
}

}  // namespace duckseal::postgres::functions

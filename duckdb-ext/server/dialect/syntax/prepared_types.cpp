#include "server/dialect/syntax/rules.hpp"
#include "server/dialect/syntax/type_names.hpp"

namespace duckseal::postgres::rules {

void PreparedTypes(Pass& pass, size_t at) {
  constexpr size_t kLongestType = 64;
  const Tokens& tokens = pass.tokens;
  if (at != 0 || !tokens.Is(0, "prepare") || !tokens.Is(2, "(") || !tokens.Is(tokens.Partner(2) + 1, "as")) return;
  std::vector<std::string> types;
  for (size_t end = 2; end < tokens.Partner(2);) {
    const size_t begin = end + 1;
    end = TypeEnd(tokens, begin);
    types.emplace_back(tokens.Text(begin, end));
    // PostgreSQL ignores a parameter's precision, and so rounds no argument to it.
    if (tokens.Is(begin + 1, "(") && tokens.Partner(begin + 1) < end &&
        tokens.IsAny(begin, {"numeric", "decimal", "timestamp", "timestamptz", "time", "varchar"})) {
      const size_t rest = tokens.Partner(begin + 1) + 1;
      types.back() = std::string(tokens.Text(begin)) + " " + std::string(rest < end ? tokens.Text(rest, end) : "");
    }
    if (end == begin || types.back().size() > kLongestType) return;
  }
  pass.edits.Replace(2, tokens.Partner(2) + 1, " ");
  for (size_t use = 0; use < tokens.Size(); use++) {
    const size_t number = tokens.ParameterNumber(use);
    if (number == 0 || number > types.size()) continue;
    pass.edits.Replace(use, "CAST(" + std::string(tokens.Text(use)) + " AS " + types[number - 1] + ")");
  }
}

}  // namespace duckseal::postgres::rules

#include "server/dialect/pg_catalog/definitions.hpp"

#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/syntax/table_names.hpp"
#include "server/dialect/syntax/terms.hpp"

namespace duckseal::postgres {
namespace {

/// What stands before the first argument, in place of the first commas, and after the last argument.
struct Spelling {
  std::string opening;
  std::vector<std::string> separators;
  std::string closing;
};

Spelling SpellingOf(const std::string& name, size_t arguments) {
  if (IsOperator(name) && arguments == 1) return {"(" + name + " ", {}, ")"};
  if (IsOperator(name) || StartsWith(name, "is ")) return {"(", {" " + Upper(name)}, ")"};
  if (StartsWith(name, "::")) return {"(", {}, ")" + name};
  if (StartsWith(name, "between")) return {"(", {" " + Upper(name), " AND"}, ")"};
  if (name == "in") return {"(", {" IN ("}, "))"};
  if (name == "subscript" || name == "slice") return {"(", {")[", " :"}, "]"};
  return {name + "(", {}, ")"};
}

}  // namespace

std::string WithoutTypedCalls(const std::string& sql) {
  const Tokens tokens(sql);
  Edits edits;
  for (size_t at = 0; at < tokens.Size(); at++) {
    // It is `call(hold('name', arguments), expansion())`.
    const size_t name = at + 4;
    const size_t last = tokens.Partner(at + 1);
    const size_t end = tokens.Partner(at + 3);
    if (!tokens.Is(at, typed_calls::kCall) || !tokens.Is(at + 2, typed_calls::kHold)) continue;
    if (end <= name || end >= last || last >= tokens.Size()) continue;
    std::vector<size_t> commas;
    for (size_t comma = name + 1; comma < end; comma = FindOutsideBrackets(tokens, comma + 1, end, {","})) {
      commas.push_back(comma);
    }
    const Spelling spelling = SpellingOf(tokens.String(name), commas.size());
    edits.Replace(at, commas.empty() ? end : name + 2, spelling.opening);
    for (size_t i = 1; i < commas.size() && i <= spelling.separators.size(); i++) {
      edits.Replace(commas[i], spelling.separators[i - 1]);
    }
    edits.Replace(end, last + 1, spelling.closing);
  }
  // Each opening is followed by the space that stood after a comma.
  std::string text = edits.Apply(tokens);
  const Tokens written(text);
  text.clear();
  for (size_t at = 0; at < written.Size(); at++) {
    const std::string_view with_next = written.Text(at, at + 2);
    const bool has_space = with_next.size() > written.Text(at).size() + written.Text(at + 1).size();
    text.append(written.Text(at)).append(has_space && !written.IsAny(at, {"(", "["}) ? " " : "");
  }
  return text;
}

}  // namespace duckseal::postgres

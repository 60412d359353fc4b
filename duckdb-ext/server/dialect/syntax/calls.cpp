#include "core/base/text.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/syntax/rules.hpp"

namespace duckseal::postgres::rules {
namespace {

using Kind = Tokens::Kind;

}  // namespace

void CurrentSetting(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (!tokens.Is(at, "current_setting") || !tokens.Is(at + 1, "(") || tokens.Is(at - 1, ".")) return;
  if (tokens.KindAt(at + 2) == Kind::kString && tokens.Is(at + 3, ")")) {
    const std::string name = Lower(tokens.String(at + 2));
    if (!Settings::CouldHave(name)) return;
  }
  pass.edits.Replace(at, "_pg_current_setting");
}

}  // namespace duckseal::postgres::rules

#include "server/dialect/settings.hpp"
#include "server/dialect/syntax/scanner.hpp"
#include "server/dialect/time_zones.hpp"

namespace duckseal::postgres {
namespace {

using command::Assignment;

/// The name of a setting, in any of the ways that SQL has for it. Empty if there is none.
std::string TakeSettingName(Scanner& scanner) {
  if (scanner.Take({"time", "zone"})) return "timezone";
  if (scanner.Take({"session", "authorization"})) return "session_authorization";
  if (scanner.Take({"transaction", "isolation", "level"})) return "transaction_isolation";
  if (scanner.NextKind() != Tokens::Kind::kWord && scanner.NextKind() != Tokens::Kind::kQuotedName) return "";
  std::string name = scanner.TakeName();
  while (scanner.Take(".")) name += "." + scanner.TakeName();
  return Lower(name);
}

std::optional<std::string> TakeValues(Scanner& scanner, const std::string& name) {
  if (scanner.Take("default") || (name == "timezone" && scanner.Take("local"))) return std::nullopt;
  if (name == "timezone" && scanner.Take("interval")) {
    const std::string offset = scanner.TakeValue();
    if (scanner.Take("hour")) scanner.Take({"to", "minute"});
    return ZoneEastBy(offset);
  }
  std::vector<std::string> values;
  do {
    values.push_back(scanner.TakeValue());
    if (name == "search_path" && StartsWith(values.back(), "$")) values.back() = SqlName(values.back());
  } while (scanner.Take(","));
  return Join(values, ", ");
}

}  // namespace

std::vector<Assignment> ParseTransactionModes(Scanner& scanner, const std::string& prefix) {
  std::vector<Assignment> modes;
  while (!scanner.AtEnd()) {
    if (scanner.Take({"isolation", "level"})) {
      std::string level = scanner.TakeName();
      if (level != "serializable") level += " " + scanner.TakeName();
      modes.push_back({prefix + "transaction_isolation", level});
    } else if (scanner.Take({"read", "only"})) {
      modes.push_back({prefix + "transaction_read_only", "on"});
    } else if (scanner.Take({"read", "write"})) {
      modes.push_back({prefix + "transaction_read_only", "off"});
    } else {
      modes.push_back({prefix + "transaction_deferrable", scanner.Take("not") ? "off" : "on"});
      scanner.Expect("deferrable");
    }
    scanner.Take(",");
  }
  return modes;
}

Command ParseSet(Scanner& scanner) {
  if (scanner.Take({"session", "characteristics", "as", "transaction"})) {
    return command::Set{ParseTransactionModes(scanner, "default_"), false, "SET"};
  }
  if (scanner.Take({"constraints", "all"})) {  // None can be deferred, so this leaves all of them immediate.
    if (!scanner.TakeAny({"deferred", "immediate"})) scanner.Fail();
    return command::Nothing{"SET CONSTRAINTS"};
  }
  const bool is_authorization = scanner.Take({"session", "authorization"});
  const bool is_local = scanner.Take("local");
  if (!is_local) scanner.Take("session");
  if (scanner.Take("transaction")) return command::Set{ParseTransactionModes(scanner, ""), true, "SET"};
  std::string name = is_authorization ? "session_authorization" : TakeSettingName(scanner);
  if (name == "names") name = "client_encoding";
  if (name == "schema") name = "search_path";
  if (!Settings::CouldHave(name)) return command::Query{};
  scanner.TakeAny({"=", "to"});
  return command::Set{{{name, TakeValues(scanner, name)}}, is_local, "SET"};
}

Command ParseReset(Scanner& scanner) {
  if (scanner.Take("all")) return command::ResetAll{};
  std::string name = TakeSettingName(scanner);
  if (name == "session") name = TakeSettingName(scanner);
  if (!Settings::CouldHave(name)) return command::Query{};
  return command::Set{{{name, std::nullopt}}, false, "RESET"};
}

Command ParseShow(Scanner& scanner) {
  const std::string name = TakeSettingName(scanner);
  if (name == "all" && scanner.AtEnd()) return command::Show{};
  if (!Settings::CouldHave(name) || !scanner.AtEnd()) return command::Query{};
  return command::Show{name};
}

}  // namespace duckseal::postgres

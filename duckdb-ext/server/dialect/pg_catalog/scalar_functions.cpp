#include "core/base/host_clock.hpp"
#include "core/base/text.hpp"
#include "server/dialect/pg_catalog/builtin_names.hpp"
#include "server/dialect/pg_catalog/objects.hpp"
#include "server/dialect/pg_catalog/parts.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Call = TextFunction::Call;
using Kind = TextFunction::Kind;
using Result = TextFunction::Result;

Result FormatType(Call& call) {
  std::optional<WireType> type = FindType(static_cast<uint32_t>(call.Integer(0)));
  if (!type) return call.Integer(0) == 0 ? "-" : "???";
  type->modifier = static_cast<int32_t>(call.Integer(1));
  return type->SqlName();
}

/// PostgreSQL's settings come first, and then DuckDB's.
Result FindSetting(Call& call) {
  const std::string name = Lower(call.Text(0));
  if (Settings::CouldHave(name))
    return call.Caller().With([&](Backend::State& state) { return state.settings.Get(name); });
  const auto option = name.empty() ? std::nullopt : call.context.GetConfig().TryGetOption(name);
  return option ? Result(option->value.ToText()) : std::nullopt;
}

Result Setting(Call& call) {
  Result value = FindSetting(call);
  if (value || call.Text(1) == "true") return value;
  throw SqlError("42704", "unrecognized configuration parameter " + Quoted(call.Text(0)));
}

/// Takes the name, the value, whether to reset it instead, and whether that holds only in this transaction.
Result ChangeSetting(Call& call) {
  const std::string name = Lower(call.Text(0));
  const Result value = call.Text(2) == "true" ? std::nullopt : Result(call.Text(1));
  return call.Caller().With([&](Backend::State& state) {
    state.settings.Set(name, value, call.Text(3) == "true");
    return state.settings.Get(name);
  });
}

/// Takes a process id, and whether to end that connection rather than its query.
Result Signal(Call& call) {
  bool is_found = false;
  call.Caller().ForEachOfUser([&](Backend& backend) {
    if (backend.ProcessId() != call.Integer(0)) return;
    is_found = true;
    if (call.Text(1) != "true") return backend.Login().connection.CancelQuery();
    backend.Login().connection.End({"57P01", "terminating connection because its user called pg_terminate_backend"});
  });
  return is_found ? "true" : "false";
}

Result Visible(Call& call) {
  const std::optional<bool> is_visible = IsVisible(call.Caller(), call.Integer(0));
  return is_visible ? Result(*is_visible ? "true" : "false") : std::nullopt;
}

Result QueryStart(Call& call) {
  return std::to_string(call.Caller().With([](Backend::State& state) { return state.activity.query_start; }));
}

}  // namespace

std::vector<TextFunction> ValueFunctions() {
  const auto type_for = [](const Call& call) { return WireTypeFor(call.arguments.at(0)); };
  return {
      {"_pg_type_for", 1, Kind::kPure, [=](Call& call) { return std::to_string(type_for(call).Id()); }},
      {"_pg_modifier_for", 1, Kind::kPure, [=](Call& call) { return std::to_string(type_for(call).modifier); }},
      {"_pg_format_type", 2, Kind::kPure, FormatType},
      {"_pg_quote_ident", 1, Kind::kPure, [](Call& call) { return BuiltinNames::Get().QuotedIfNeeded(call.Text(0)); }},
  };
}

std::vector<TextFunction> BackendFunctions() {
  static const int64_t kFirstUnlock = HostMicros();
  return {
      {"_pg_server_start", 0, Kind::kPure, [](Call&) { return std::to_string(kFirstUnlock); }},
      {"_pg_user", 0, Kind::kReadsBackend, [](Call& call) { return call.Caller().Login().user.name; }},
      {"_pg_process_id", 0, Kind::kReadsBackend, [](Call& call) { return std::to_string(call.Caller().ProcessId()); }},
      {"_pg_query_start", 0, Kind::kReadsBackend, QueryStart},
      {"_pg_revision", 0, Kind::kReadsBackend, [](Call& call) { return std::to_string(call.Caller().Revision()); }},
      {"_pg_clock", 0, Kind::kActs, [](Call&) { return std::to_string(HostMicros()); }},
      {"_pg_setting", 2, Kind::kReadsBackend, Setting},
      {"_pg_change_setting", 4, Kind::kActs, ChangeSetting},
      {"_pg_signal", 2, Kind::kActs, Signal},
      {"_pg_is_visible", 1, Kind::kReadsBackend, Visible},
  };
}

}  // namespace duckseal::postgres

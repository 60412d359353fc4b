#include "server/dialect/settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.hpp"
#include "core/dataset/selection.hpp"
#include "server/dialect/setting_definitions.hpp"
#include "server/dialect/values/input.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Kind = SettingDefinition::Kind;

/// Each savepoint has a copy of the settings.
constexpr size_t kMostBytes = 16384;

struct Unit {
  Bytes name;
  int64_t milliseconds;
};
constexpr std::array<Unit, 5> kUnits = {{{"d", 86'400'000}, {"h", 3'600'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}}};

std::optional<int64_t> ParseDuration(Bytes text) {
  const size_t digits = std::min(text.find_first_not_of(" .0123456789"), text.size());
  const Bytes unit_name = digits == text.size() ? "ms" : Trim(text.substr(digits));
  const auto* unit = std::find_if(kUnits.begin(), kUnits.end(), [&](const Unit& one) { return one.name == unit_name; });
  const std::optional<Decimal> count = Decimal::Parse(text.substr(0, digits));
  if (!count || count->whole.size() > 10 || unit == kUnits.end()) return std::nullopt;
  const int64_t milliseconds =
      std::llround(std::stod(count->Rounded(9).Text()) * static_cast<double>(unit->milliseconds));
  return milliseconds > INT32_MAX ? std::nullopt : std::optional(milliseconds);
}

std::string DurationText(int64_t milliseconds) {
  if (milliseconds == 0) return "0";
  const auto divides = [&](const Unit& unit) { return milliseconds % unit.milliseconds == 0; };
  const Unit& unit = *std::find_if(kUnits.begin(), kUnits.end(), divides);
  return std::to_string(milliseconds / unit.milliseconds).append(unit.name);
}

std::vector<std::string> Choices(const SettingDefinition& setting) {
  const std::vector<Bytes> choices = Split(setting.choices, ',');
  return {choices.begin(), choices.end()};
}

std::optional<std::string> Choose(const SettingDefinition& setting, const std::string& value) {
  for (const std::string& choice : Choices(setting)) {
    if (Lower(choice) == Lower(value)) return choice;
  }
  return std::nullopt;
}

/// Dates are written as in ISO 8601, and read with the month before the day.
std::optional<std::string> IsoDateStyle(const std::string& value) {
  for (const Bytes part : Split(value, ',')) {
    const std::string word = Upper(Trim(part));
    if (word != "ISO" && word != "MDY" && word != "US" && !StartsWith(word, "NONEURO")) return std::nullopt;
  }
  return "ISO, MDY";
}

/// The names in a search path, whether or not there are such schemas.
std::vector<std::string> NamesInPath(const std::string& path) {
  std::vector<std::string> names;
  for (const Bytes part : Split(path, ',')) {
    const Bytes name = Trim(part);
    const bool is_quoted = name.size() >= 2 && name.front() == '"' && name.back() == '"';
    names.push_back(is_quoted ? std::string(name.substr(1, name.size() - 2)) : Lower(name));
  }
  return names;
}

/// DuckDB always looks among the temporary tables first.
void RequireTemporaryFirst(const std::string& path) {
  const std::vector<std::string> names = NamesInPath(path);
  const auto temporary = std::find(names.begin(), names.end(), "pg_temp");
  if (temporary == names.end() || std::find(names.begin(), temporary, "public") == temporary) return;
  throw SqlError("0A000", "search_path cannot have pg_temp after public on this server. Leave pg_temp out");
}

std::optional<std::string> PinnedValue(const std::string& name, const SettingDefinition& setting,
                                       const std::string& value) {
  if (name == "datestyle") return IsoDateStyle(value);
  if (name == "client_encoding") {
    // SQL_ASCII asks for no conversion. Some drivers send quotes.
    for (const char* same : {"utf8", "utf-8", "'utf-8'", "unicode", "sql_ascii"}) {
      if (Lower(value) == same) return "UTF8";
    }
  }
  if (auto chosen = Choose(setting, value)) return chosen;
  const std::optional<bool> is_on = ParseBoolean(value);
  return is_on ? Choose(setting, *is_on ? "on" : "off") : std::nullopt;
}

/// `-c name=value` and `--name=value`, where a backslash keeps a space.
Settings::Values ParseOptions(Bytes options) {
  std::vector<std::string> words(1);
  for (size_t i = 0; i < options.size(); i++) {
    if (options[i] == ' ') {
      words.emplace_back();
    } else {
      words.back() += options[options[i] == '\\' && i + 1 < options.size() ? ++i : i];
    }
  }
  Settings::Values values;
  for (std::string& word : words) {
    if (StartsWith(word, "-")) word.erase(0, 2);
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    std::string name = Lower(word.substr(0, equals));
    std::replace(name.begin(), name.end(), '-', '_');
    values[name] = word.substr(equals + 1);
  }
  return values;
}

const char* TypeName(Kind kind) {
  if (kind == Kind::kInteger || kind == Kind::kDuration) return "integer";
  return kind == Kind::kBoolean ? "bool" : kind == Kind::kChoice ? "enum" : "string";
}

}  // namespace

bool Settings::CouldHave(const std::string& name) {
  return SettingDefinitions().count(name) > 0 || name.find('.') != std::string::npos;
}

std::string Settings::Spelling(const std::string& name) {
  const auto known = SettingDefinitions().find(name);
  return known == SettingDefinitions().end() ? name : known->second.spelling;
}

Settings::Values Settings::WantedAtStart(const Values& startup) {
  Values wanted = startup.count("options") > 0 ? ParseOptions(startup.at("options")) : Values();
  for (const auto& [name, value] : startup) wanted[Lower(name)] = value;
  return wanted;
}

Settings::Settings(const ZoneNames& zones, const std::string& user, const Values& startup) : zones_(zones) {
  at_start_["session_authorization"] = user;
  const Values wanted = WantedAtStart(startup);
  if (wanted.count("role") > 0) at_start_["role"] = wanted.at("role");  // The login has checked it.
  for (const auto& [name, value] : wanted) {
    // psql sends its locale's encoding, and takes the one that it is told.
    if (name == "client_encoding") continue;
    // Drivers send settings that only some servers have.
    if (CouldHave(name) && !StartsWith(name, "_pq_.")) at_start_[name] = Checked(name, value);
  }
}

std::string Settings::AtStart(const std::string& name) const {
  if (const auto given = at_start_.find(name); given != at_start_.end()) return given->second;
  const auto known = SettingDefinitions().find(name);
  return known == SettingDefinitions().end() ? "" : known->second.initial;
}

std::optional<std::string> Settings::Get(const std::string& name) const {
  for (const Values* values : {&changes_.for_transaction, &changes_.for_session, &at_start_}) {
    if (const auto found = values->find(name); found != values->end()) return found->second;
  }
  if (SettingDefinitions().count(name) == 0) return std::nullopt;
  if (!StartsWith(name, "transaction_")) return AtStart(name);
  const auto changed_default = changes_.for_session.find("default_" + name);
  return changed_default == changes_.for_session.end() ? AtStart("default_" + name) : changed_default->second;
}

std::string Settings::Checked(const std::string& name, const std::string& value) const {
  if (!CouldHave(name)) throw SqlError("42704", "unrecognized configuration parameter " + Quoted(name));
  if ((name == "role" || name == "session_authorization") && value != AtStart("session_authorization") &&
      value != AtStart(name) && value != "none") {
    throw SqlError("42501",
                   "SET ROLE and SET SESSION AUTHORIZATION are not allowed: your certificate says who you are, "
                   "and you choose a role as you connect");
  }
  const auto known = SettingDefinitions().find(name);
  if (known == SettingDefinitions().end()) return value;
  const SettingDefinition& setting = known->second;
  std::optional<std::string> checked;
  switch (setting.kind) {
    case Kind::kText:
      if (name == "search_path") RequireTemporaryFirst(value);
      return name == "session_authorization" ? AtStart(name) : value;
    case Kind::kReadOnly:
      throw SqlError("55P02", "parameter " + Quoted(name) + " cannot be changed");
    case Kind::kPinned:
      checked = PinnedValue(name, setting, value);
      if (checked) return *checked;
      throw SqlError("0A000", "SET " + Spelling(name) + " takes only " +
                                  (name == "datestyle" ? setting.initial : Join(Choices(setting), " or ")) +
                                  " on this server");
    case Kind::kBoolean:
      if (const auto is_on = ParseBoolean(value)) checked = *is_on ? "on" : "off";
      break;
    case Kind::kInteger:
      if (const auto number = Decimal::Parse(value)) checked = number->Rounded(0).Text();
      break;
    case Kind::kDuration:
      if (const auto milliseconds = ParseDuration(value)) checked = DurationText(*milliseconds);
      break;
    case Kind::kChoice:
      checked = Choose(setting, value);
      break;
    case Kind::kTimeZone:
      if (const auto zone = TimeZone::Find(zones_, value)) checked = zone->shown;
      break;
    case Kind::kRevision:
      if (value.empty() || ParseUnsigned(value)) checked = value;
      break;
    case Kind::kShard:
      if (value.empty() || Shard::Parse(value)) return value;
      throw SqlError("22023", "duckseal_shard takes a table and which of how many shards, from 0, as in 'orders 0/4'");
  }
  if (!checked)
    throw SqlError("22023", "invalid value for parameter " + Quoted(setting.spelling) + ": " + Quoted(value));
  return *checked;
}

void Settings::Set(const std::string& name, const std::optional<std::string>& value, bool is_local) {
  std::string checked = Checked(name, value.value_or(AtStart(name)));
  Values& values = is_local || StartsWith(name, "transaction_") ? changes_.for_transaction : changes_.for_session;
  size_t bytes = name.size() + checked.size();
  for (const auto& [other, its_value] : values)
    bytes += other == name ? 0 : sizeof(Values::value_type) + other.size() + its_value.size();
  if (bytes > kMostBytes) throw SqlError("54000", "a connection's settings may have 16 KiB in all. Use SET VARIABLE");
  changes_.for_transaction.erase(name);
  values[name] = std::move(checked);
}

void Settings::Commit() {
  changes_.for_transaction.clear();
  committed_ = changes_;
}

std::string Settings::ZoneForDuckDb() const {
  return TimeZone::Find(zones_, Get("timezone").value_or("")).value_or(TimeZone{"", "UTC"}).for_duckdb;
}

std::vector<std::string> Settings::SearchPath() const {
  std::vector<std::string> schemas;
  for (std::string& name : NamesInPath(Get("search_path").value_or(""))) {
    const bool exists = name == "public" || name == "pg_catalog" || name == "information_schema";
    if (exists && std::find(schemas.begin(), schemas.end(), name) == schemas.end()) schemas.push_back(std::move(name));
  }
  return schemas;
}

std::chrono::milliseconds Settings::Timeout(const std::string& name) const {
  const std::string value = Get(name).value_or("0");
  return std::chrono::milliseconds(value == "0" ? 0 : ParseDuration(value).value_or(0));
}

Settings::Values Settings::Reported() const {
  Values values;
  for (const auto& [name, setting] : SettingDefinitions()) {
    if (setting.is_reported) values[setting.spelling] = Get(name).value_or("");
  }
  return values;
}

std::vector<Settings::Listed> Settings::List() const {
  std::vector<Listed> listed;
  for (const auto& [name, setting] : SettingDefinitions()) {
    const std::string shown = Get(name).value_or("");
    const bool is_duration = setting.kind == Kind::kDuration;
    listed.push_back({setting.spelling, shown, is_duration ? std::to_string(Timeout(name).count()) : shown,
                      is_duration ? "ms" : "", TypeName(setting.kind), setting.kind != Kind::kReadOnly, setting.initial,
                      AtStart(name)});
  }
  return listed;
}

}  // namespace duckseal::postgres

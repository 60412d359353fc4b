#pragma once

#include <map>
#include <string>

namespace duckseal::postgres {

struct SettingDefinition {
  enum class Kind {
    kText,
    kBoolean,
    kInteger,
    /// In milliseconds, unless it has a unit.
    kDuration,
    /// One of `choices`.
    kChoice,
    kTimeZone,
    /// These two may be empty.
    kRevision,
    kShard,
    /// PostgreSQL has more values than `choices`, but the answers here would not follow them.
    kPinned,
    kReadOnly,
  };

  const char* spelling;
  Kind kind;
  const char* initial;
  bool is_reported = false;
  /// Separated by commas.
  const char* choices = "";
};

/// By their names in lower case.
const std::map<std::string, SettingDefinition>& SettingDefinitions();

}  // namespace duckseal::postgres

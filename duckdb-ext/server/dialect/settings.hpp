#pragma once

// PostgreSQL's settings, for one connection. None of them reaches DuckDB's, except for the time zone.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/dialect/time_zones.hpp"

namespace duckseal::postgres {

/// Names are in lower case, unless said.
class Settings {
 public:
  using Values = std::map<std::string, std::string>;

  /// What statements have changed. A rollback goes back to an earlier one.
  struct Changes {
    Values for_session;
    Values for_transaction;
  };

  /// A row of `pg_settings`.
  struct Listed {
    /// As PostgreSQL spells it.
    std::string name;
    std::string shown;
    std::string setting;
    std::string unit;
    std::string type;
    bool can_change;
    std::string boot_value;
    std::string reset_value;
  };

  /// Whether that is one of PostgreSQL's settings, or has a dot, as an application's own do.
  static bool CouldHave(const std::string& name);
  /// The settings of a startup message, with those in its `options`.
  static Values WantedAtStart(const Values& startup);
  static std::string Spelling(const std::string& name);

  /// `startup` has the parameters of the startup message. Throws if one of them has a bad value.
  Settings(const ZoneNames& zones, const std::string& user, const Values& startup);

  std::optional<std::string> Get(const std::string& name) const;
  /// Without a value, it goes back to that of the connection's start. Throws for a bad name or value.
  void Set(const std::string& name, const std::optional<std::string>& value, bool is_local);
  void ResetAll() { changes_ = {}; }

  const Changes& Current() const { return changes_; }
  void GoBackTo(const Changes& earlier) { changes_ = earlier; }
  void Commit();
  void RollBack() { changes_ = committed_; }

  std::string ZoneForDuckDb() const;
  /// Those of its schemas that exist, without the temporary one.
  std::vector<std::string> SearchPath() const;
  /// Zero stands for none.
  std::chrono::milliseconds Timeout(const std::string& name) const;

  /// Those that a client is told of whenever they change, by their spelling.
  Values Reported() const;
  std::vector<Listed> List() const;

 private:
  std::string Checked(const std::string& name, const std::string& value) const;
  std::string AtStart(const std::string& name) const;

  const ZoneNames& zones_;
  Values at_start_;
  Changes changes_;
  Changes committed_;
};

}  // namespace duckseal::postgres

#include "server/dialect/setting_definitions.hpp"

#include <vector>

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

using Kind = SettingDefinition::Kind;

constexpr bool kReported = true;
constexpr const char* kEnglishLocales = "C,POSIX,C.UTF-8,C.utf8,en_US.UTF-8,en_US.utf8";
constexpr const char* kIsolationLevels = "serializable,repeatable read,read committed,read uncommitted";

std::vector<SettingDefinition> WithEffect() {
  return {
      {"application_name", Kind::kText, "", kReported},
      {"TimeZone", Kind::kTimeZone, "UTC", kReported},
      {"IntervalStyle", Kind::kPinned, "postgres", kReported, "postgres,iso_8601"},
      {"search_path", Kind::kText, "\"$user\", public"},
      {"statement_timeout", Kind::kDuration, "0"},
      {"idle_in_transaction_session_timeout", Kind::kDuration, "0"},
      {"idle_session_timeout", Kind::kDuration, "0"},
      {"duckseal_revision", Kind::kRevision, ""},
      {"duckseal_shard", Kind::kShard, ""},
  };
}

std::vector<SettingDefinition> Facts() {
  return {
      {"server_version", Kind::kReadOnly, "16.0 (duckseal " DUCKSEAL_VERSION ")", kReported},
      {"server_version_num", Kind::kReadOnly, "160000"},
      {"server_encoding", Kind::kReadOnly, "UTF8", kReported},
      {"client_encoding", Kind::kPinned, "UTF8", kReported, "UTF8"},
      {"DateStyle", Kind::kPinned, "ISO, MDY", kReported},
      {"integer_datetimes", Kind::kReadOnly, "on", kReported},
      {"standard_conforming_strings", Kind::kPinned, "on", kReported, "on"},
      {"bytea_output", Kind::kPinned, "hex", !kReported, "hex"},
      {"array_nulls", Kind::kPinned, "on", !kReported, "on"},
      {"transform_null_equals", Kind::kPinned, "off", !kReported, "off"},
      {"quote_all_identifiers", Kind::kPinned, "off", !kReported, "off"},
      {"backslash_quote", Kind::kPinned, "safe_encoding", !kReported, "safe_encoding,on"},
      {"timezone_abbreviations", Kind::kPinned, "Default", !kReported, "Default"},
      // All three ask for the shortest text that gives the same number again.
      {"extra_float_digits", Kind::kPinned, "1", !kReported, "1,2,3"},
      {"lc_monetary", Kind::kPinned, "C", !kReported, "C,POSIX,C.UTF-8,C.utf8"},
      {"lc_numeric", Kind::kPinned, "C", !kReported, kEnglishLocales},
      {"lc_time", Kind::kPinned, "C", !kReported, kEnglishLocales},
      {"is_superuser", Kind::kReadOnly, "off", kReported},
      {"in_hot_standby", Kind::kReadOnly, "off", kReported},
      {"session_authorization", Kind::kText, "", kReported},
      {"role", Kind::kText, "none"},
      {"ssl", Kind::kReadOnly, "on"},
      {"lc_collate", Kind::kReadOnly, "C"},
      {"lc_ctype", Kind::kReadOnly, "C"},
      {"max_identifier_length", Kind::kReadOnly, "63"},
      {"max_index_keys", Kind::kReadOnly, "32"},
      {"block_size", Kind::kReadOnly, "8192"},
  };
}

/// Clients set these, and read them back. Every transaction reads one revision, and nothing
/// waits for a lock, so any value holds.
std::vector<SettingDefinition> Remembered() {
  std::vector<SettingDefinition> settings = {
      {"default_transaction_isolation", Kind::kChoice, "repeatable read", !kReported, kIsolationLevels},
      {"transaction_isolation", Kind::kChoice, "repeatable read", !kReported, kIsolationLevels},
      {"default_transaction_read_only", Kind::kBoolean, "off", kReported},
      {"lock_timeout", Kind::kDuration, "0"},
      {"client_min_messages", Kind::kText, "notice"},
      {"synchronous_commit", Kind::kText, "on"},
      {"work_mem", Kind::kText, "4MB"},
      {"temp_buffers", Kind::kText, "8MB"},
      {"plan_cache_mode", Kind::kText, "auto"},
      {"cursor_tuple_fraction", Kind::kText, "0.1"},
      {"random_page_cost", Kind::kText, "4"},
      {"max_parallel_workers_per_gather", Kind::kInteger, "2"},
      {"default_table_access_method", Kind::kText, "heap"},
      {"default_tablespace", Kind::kText, ""},
      {"lc_messages", Kind::kText, "C"},
      {"xmloption", Kind::kText, "content"},
  };
  for (const char* name : {"tcp_keepalives_count", "tcp_keepalives_idle", "tcp_keepalives_interval"}) {
    settings.push_back({name, Kind::kText, "0"});
  }
  for (const char* name :
       {"transaction_read_only", "transaction_deferrable", "default_transaction_deferrable", "jit"}) {
    settings.push_back({name, Kind::kBoolean, "off"});
  }
  for (const char* name : {"check_function_bodies", "escape_string_warning", "row_security", "synchronize_seqscans",
                           "geqo", "enable_bitmapscan", "enable_hashagg", "enable_hashjoin", "enable_indexscan",
                           "enable_mergejoin", "enable_nestloop", "enable_seqscan", "enable_sort"}) {
    settings.push_back({name, Kind::kBoolean, "on"});
  }
  return settings;
}

}  // namespace

const std::map<std::string, SettingDefinition>& SettingDefinitions() {
  static const auto kDefinitions = [] {
    std::map<std::string, SettingDefinition> definitions;
    for (const auto& group : {WithEffect(), Facts(), Remembered()}) {
      for (const SettingDefinition& setting : group) definitions.emplace(Lower(setting.spelling), setting);
    }
    return definitions;
  }();
  return kDefinitions;
}

}  // namespace duckseal::postgres

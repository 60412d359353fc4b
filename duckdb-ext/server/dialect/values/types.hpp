#pragma once

// PostgreSQL's types, and which of them stands for each of DuckDB's.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace duckseal::postgres {

enum class Oid : uint32_t {
  kOther = 0,
  kBool = 16,
  kBytea = 17,
  kChar = 18,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kRegproc = 24,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kUnknown = 705,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kTimeTz = 1266,
  kNumeric = 1700,
  kRegclass = 2205,
  kRegtype = 2206,
  kRecord = 2249,
  kAny = 2276,
  kAnyArray = 2277,
  kVoid = 2278,
  kTrigger = 2279,
  kAnyNonArray = 2776,
  kUuid = 2950,
  kJsonb = 3802,
  kEventTrigger = 3838,
  kRegnamespace = 4089,
  kRegrole = 4096,
  kAnyCompatible = 5077,
  kAnyCompatibleArray = 5078,
};

struct PgType {
  Oid oid;
  /// 0 if there are no arrays of it.
  uint32_t array_oid;
  /// `pg_type.typname`
  const char* name;
  /// As `format_type` shows it.
  const char* sql_name;
  /// In bytes, or -1 if it varies.
  int16_t size;
  /// `pg_type.typcategory`
  char category;
  /// The DuckDB type that holds its values.
  const char* holder;
  /// DuckDB's types that are sent as this one, separated by commas.
  const char* stands_for;

  /// Whether its values number the objects of pg_catalog.
  bool IsObjectId() const;
};

/// Those that values have. The pseudo-types of typing/sql_type.hpp are not among them.
const std::vector<PgType>& PgTypes();
const PgType& TypeOf(Oid oid);
/// Takes a type without modifiers as DuckDB prints it. Null if it has no counterpart.
const PgType* StandingFor(std::string_view duckdb_type);

/// The type of a column or a parameter, as a client is told it.
struct WireType {
  const PgType* element = &TypeOf(Oid::kText);
  bool is_array = false;
  /// A numeric's precision and scale, as PostgreSQL packs them.
  int32_t modifier = -1;

  uint32_t Id() const { return is_array ? element->array_oid : static_cast<uint32_t>(element->oid); }
  int16_t Size() const { return is_array ? int16_t{-1} : element->size; }
  std::string Holder() const { return std::string(element->holder) + (is_array ? "[]" : ""); }
  /// As `format_type` shows it.
  std::string SqlName() const;
  bool IsText() const { return !is_array && element->category == 'S' && element->oid != Oid::kBpchar; }
};

std::optional<WireType> FindType(uint32_t id);
/// Takes a name as SQL spells it, in lower case: `int4`, `character varying(3)` or `integer[]`.
std::optional<WireType> FindType(std::string_view name);

/// Takes the type as DuckDB prints it. What has no counterpart is sent as text.
WireType WireTypeFor(std::string_view duckdb_type);

/// PostgreSQL counts from 2000, and DuckDB from 1970.
constexpr int32_t kEpochDays = 10957;
constexpr int64_t kMicrosPerDay = 86'400'000'000;
constexpr int64_t kEpochMicros = kEpochDays * kMicrosPerDay;

}  // namespace duckseal::postgres

#pragma once

// PostgreSQL's types, and their values on the wire. Nothing here touches DuckDB.

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace duckseal::postgres {

enum class Oid : uint32_t {
  kUnknown = 0,
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kNumeric = 1700,
  kUuid = 2950,
};

struct PgType {
  Oid oid;
  uint32_t array_oid;
  /// As psql shows it.
  const char* name;
  int16_t size;
  /// DuckDB's types that are sent as this one, separated by commas. They are cast to the first.
  const char* duckdb_types;

  std::string Canonical() const;
};

const std::vector<PgType>& PgTypes();
/// What has no counterpart, such as a list or a struct, is sent as text.
const PgType& PgTypeFor(std::string_view duckdb_type);

/// PostgreSQL counts from 2000, and DuckDB from 1970.
constexpr int32_t kEpochDays = 10957;
constexpr int64_t kEpochMicros = int64_t{kEpochDays} * 86'400'000'000;

/// Takes plain decimal text, such as "-12.50".
void AppendBinaryNumeric(std::string& out, Bytes text);

/// A parameter as text that DuckDB casts to `type`. An empty type leaves it to the statement.
struct Parameter {
  std::string type;
  std::optional<std::string> text;
};

Parameter DecodeParameter(uint32_t oid, bool is_binary, const std::optional<std::string>& value);

}  // namespace duckseal::postgres

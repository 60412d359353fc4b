#include "server/dialect/values/types.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr int32_t kModifierOffset = 4;
constexpr int32_t kPrecisionUnit = 65536;

bool IsNested(std::string_view type) {
  for (const char* start : {"STRUCT", "MAP(", "UNION(", "TUPLE", "VARIANT"}) {
    if (StartsWith(type, start)) return true;
  }
  return EndsWith(type, "]");
}

WireType ElementTypeFor(std::string_view type) {
  if (StartsWith(type, "TUPLE(") && !EndsWith(type, "]")) return {&TypeOf(Oid::kRecord)};
  if (IsNested(type)) return {&TypeOf(Oid::kJson)};
  if (StartsWith(type, "DECIMAL(")) {
    const auto number_after = [&](char mark) {
      uint8_t number = 0;
      std::from_chars(type.data() + type.find(mark) + 1, type.data() + type.size(), number);
      return number;
    };
    const int precision = number_after('(');
    const int scale = number_after(',');
    return {&TypeOf(Oid::kNumeric), false, precision * kPrecisionUnit + scale + kModifierOffset};
  }
  const PgType* found = StandingFor(type);
  if (found == nullptr) return {};
  return {found};
}

}  // namespace

const PgType* StandingFor(std::string_view duckdb_type) {
  static const std::map<std::string, const PgType*> kByName = [] {
    std::map<std::string, const PgType*> by_name;
    for (const PgType& type : PgTypes()) {
      for (const std::string_view name : Split(type.stands_for, ',')) by_name[Lower(name)] = &type;
    }
    return by_name;
  }();
  const auto found = kByName.find(Lower(duckdb_type));
  return found == kByName.end() ? nullptr : found->second;
}

bool PgType::IsObjectId() const { return oid == Oid::kOid || StartsWith(name, "reg"); }

const std::vector<PgType>& PgTypes() {
  static const std::vector<PgType> kTypes = {
      {Oid::kText, 1009, "text", "text", -1, 'S', "VARCHAR", "VARCHAR"},
      {Oid::kBpchar, 1014, "bpchar", "character", -1, 'S', "pg_bpchar", "pg_bpchar"},
      {Oid::kBool, 1000, "bool", "boolean", 1, 'B', "BOOLEAN", "BOOLEAN"},
      {Oid::kBytea, 1001, "bytea", "bytea", -1, 'U', "BLOB", "BLOB"},
      {Oid::kInt2, 1005, "int2", "smallint", 2, 'N', "SMALLINT", "SMALLINT,TINYINT,UTINYINT"},
      {Oid::kInt4, 1007, "int4", "integer", 4, 'N', "INTEGER", "INTEGER,USMALLINT"},
      {Oid::kInt8, 1016, "int8", "bigint", 8, 'N', "BIGINT", "BIGINT,UINTEGER"},
      {Oid::kFloat4, 1021, "float4", "real", 4, 'N', "FLOAT", "FLOAT"},
      {Oid::kFloat8, 1022, "float8", "double precision", 8, 'N', "DOUBLE", "DOUBLE"},
      {Oid::kNumeric, 1231, "numeric", "numeric", -1, 'N', "pg_numeric", "pg_numeric,HUGEINT,UHUGEINT,UBIGINT,BIGNUM"},
      {Oid::kDate, 1182, "date", "date", 4, 'D', "DATE", "DATE"},
      {Oid::kTime, 1183, "time", "time without time zone", 8, 'D', "TIME", "TIME,TIME_NS"},
      {Oid::kTimeTz, 1270, "timetz", "time with time zone", 12, 'D', "TIMETZ", "TIME WITH TIME ZONE"},
      {Oid::kTimestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', "TIMESTAMP",
       "TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS"},
      {Oid::kTimestampTz, 1185, "timestamptz", "timestamp with time zone", 8, 'D', "TIMESTAMPTZ",
       "TIMESTAMP WITH TIME ZONE,TIMESTAMPTZ_NS"},
      {Oid::kInterval, 1187, "interval", "interval", 16, 'T', "INTERVAL", "INTERVAL"},
      {Oid::kUuid, 2951, "uuid", "uuid", 16, 'U', "UUID", "UUID"},
      {Oid::kJson, 199, "json", "json", -1, 'U', "JSON", "JSON"},
      {Oid::kJsonb, 3807, "jsonb", "jsonb", -1, 'U', "jsonb", "jsonb"},
      // Only parameters have these.
      {Oid::kVarchar, 1015, "varchar", "character varying", -1, 'S', "VARCHAR", ""},
      {Oid::kName, 1003, "name", "name", 64, 'S', "VARCHAR", ""},
      // Only results have this: `ROW(a, b)`, which DuckDB calls a tuple.
      {Oid::kRecord, 2287, "record", "record", -1, 'P', "VARCHAR", ""},
      // No value has these, but clients ask which functions return them.
      {Oid::kVoid, 0, "void", "void", 4, 'P', "VARCHAR", ""},
      {Oid::kTrigger, 0, "trigger", "trigger", 4, 'P', "VARCHAR", ""},
      {Oid::kEventTrigger, 0, "event_trigger", "event_trigger", 4, 'P', "VARCHAR", ""},
      // pg_catalog's own. pg_catalog/object_id_types.cpp adds them to DuckDB.
      {Oid::kChar, 1002, "char", "\"char\"", 1, 'Z', "pg_char", "pg_char"},
      {Oid::kOid, 1028, "oid", "oid", 4, 'N', "pg_oid", "pg_oid"},
      {Oid::kRegclass, 2210, "regclass", "regclass", 4, 'N', "regclass", "regclass"},
      {Oid::kRegnamespace, 4090, "regnamespace", "regnamespace", 4, 'N', "regnamespace", "regnamespace"},
      {Oid::kRegproc, 1008, "regproc", "regproc", 4, 'N', "regproc", "regproc"},
      {Oid::kRegrole, 4097, "regrole", "regrole", 4, 'N', "regrole", "regrole"},
      {Oid::kRegtype, 2211, "regtype", "regtype", 4, 'N', "regtype", "regtype"},
  };
  return kTypes;
}

const PgType& TypeOf(Oid oid) {
  for (const PgType& type : PgTypes()) {
    if (type.oid == oid) return type;
  }
  throw Error("no value has the type " + std::to_string(static_cast<uint32_t>(oid)));
}

std::string WireType::SqlName() const {
  std::string text = element->sql_name;
  const int32_t packed = modifier - kModifierOffset;
  if (modifier >= kModifierOffset && element->oid == Oid::kNumeric) {
    text += "(" + std::to_string(packed / kPrecisionUnit) + "," + std::to_string(packed % kPrecisionUnit) + ")";
  } else if (modifier > kModifierOffset && (element->oid == Oid::kVarchar || element->oid == Oid::kBpchar)) {
    text += "(" + std::to_string(packed) + ")";
  }
  return is_array ? text + "[]" : text;
}

std::optional<WireType> FindType(uint32_t id) {
  if (id == 0) return std::nullopt;
  for (const PgType& type : PgTypes()) {
    if (id == static_cast<uint32_t>(type.oid) || id == type.array_oid) return WireType{&type, id == type.array_oid};
  }
  return std::nullopt;
}

std::optional<WireType> FindType(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kSynonyms = {
      {"int", "int4"}, {"decimal", "numeric"}, {"float", "float8"}, {"char", "bpchar"}};
  if (StartsWith(name, "pg_catalog.")) name.remove_prefix(name.find('.') + 1);
  const bool is_array = EndsWith(name, "[]") || StartsWith(name, "_");
  if (StartsWith(name, "_")) name.remove_prefix(1);
  name = Trim(name.substr(0, name.find_first_of("([")));
  if (const auto synonym = kSynonyms.find(name); synonym != kSynonyms.end()) name = synonym->second;
  for (const PgType& type : PgTypes()) {
    const bool is_quoted_name = name == "\"" + std::string(type.name) + "\"";
    if (name == type.name || name == type.sql_name || is_quoted_name) return WireType{&type, is_array};
  }
  return std::nullopt;
}

WireType WireTypeFor(std::string_view duckdb_type) {
  if (!EndsWith(duckdb_type, "]")) return ElementTypeFor(duckdb_type);
  // PostgreSQL's arrays cannot be ragged, so a list of lists is an array of JSON.
  WireType type = ElementTypeFor(duckdb_type.substr(0, duckdb_type.rfind('[')));
  type.is_array = true;
  return type;
}

}  // namespace duckseal::postgres

#include "postgres/pg_types.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "postgres/wire.hpp"

namespace duckseal::postgres {
namespace {

constexpr uint16_t kNegative = 0x4000;
constexpr int64_t kMicrosPerDay = 86'400'000'000;

[[noreturn]] void BadValue(const char* type) {
  throw SqlError("22P03", std::string("a parameter is not a valid ") + type);
}

std::string Padded(int64_t value, size_t width) {
  const std::string digits = std::to_string(value);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

std::string NumericText(Reader& reader) {
  const int count = reader.Take<uint16_t>();
  const int weight = reader.Take<int16_t>();
  const auto sign = reader.Take<uint16_t>();
  const int scale = reader.Take<uint16_t>();
  if (sign != 0 && sign != kNegative) return sign == 0xc000 ? "nan" : sign == 0xd000 ? "inf" : "-inf";
  if (std::max({count, std::abs(weight), scale / 4}) > 100) BadValue("number of at most 400 digits");
  std::vector<uint16_t> groups(count);
  for (uint16_t& group : groups) group = reader.Take<uint16_t>();
  const auto at = [&](int index) { return Padded(index >= 0 && index < count ? groups[index] : 0, 4); };
  std::string whole = "0";
  std::string fraction;
  for (int index = 0; index <= weight; index++) whole += at(index);
  for (int index = weight + 1; static_cast<int>(fraction.size()) < scale; index++) fraction += at(index);
  whole.erase(0, std::min(whole.find_first_not_of('0'), whole.size() - 1));
  return (sign == kNegative ? "-" : "") + whole + (scale > 0 ? "." + fraction.substr(0, scale) : "");
}

/// The narrowest exact type for a decimal number, or else DOUBLE.
std::string NumericType(Bytes text) {
  constexpr size_t kWidest = 38;
  const size_t digits = std::count_if(text.begin(), text.end(), [](char c) { return c >= '0' && c <= '9'; });
  if (digits == 0 || digits > kWidest || text.find_first_not_of("+-.0123456789") != Bytes::npos) return "DOUBLE";
  const size_t point = text.find('.');
  return "DECIMAL(" + std::to_string(digits) + "," +
         std::to_string(point == Bytes::npos ? 0 : text.size() - point - 1) + ")";
}

std::string DateText(int64_t days_since_2000) {
  const time_t seconds = (days_since_2000 + kEpochDays) * 86'400;
  std::tm date{};
  if (gmtime_r(&seconds, &date) == nullptr || date.tm_year <= -1900) BadValue("date of the common era");
  return Padded(date.tm_year + 1900, 4) + "-" + Padded(date.tm_mon + 1, 2) + "-" + Padded(date.tm_mday, 2);
}

std::string TimeText(int64_t micros) {
  if (micros < 0 || micros > kMicrosPerDay) BadValue("time");
  const int64_t seconds = micros / 1'000'000;
  return Padded(seconds / 3600, 2) + ":" + Padded(seconds / 60 % 60, 2) + ":" + Padded(seconds % 60, 2) + "." +
         Padded(micros % 1'000'000, 6);
}

std::string TimestampText(int64_t micros, const char* zone) {
  if (micros == INT64_MAX || micros == INT64_MIN) return micros > 0 ? "infinity" : "-infinity";
  const int64_t rest = micros % kMicrosPerDay;
  return DateText(micros / kMicrosPerDay - (rest < 0 ? 1 : 0)) + " " +
         TimeText(rest < 0 ? rest + kMicrosPerDay : rest) + zone;
}

template <class Float, class Bits>
std::string FloatText(Bits bits) {
  Float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string BlobText(Bytes bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); i++) text += "\\x" + Hex(bytes.substr(i, 1));
  return text;
}

std::string FromBinary(Oid oid, Bytes bytes) {
  Reader reader(bytes);
  switch (oid) {
    case Oid::kBool:
      return reader.Take<uint8_t>() != 0 ? "true" : "false";
    case Oid::kInt2:
      return std::to_string(reader.Take<int16_t>());
    case Oid::kInt4:
      return std::to_string(reader.Take<int32_t>());
    case Oid::kInt8:
      return std::to_string(reader.Take<int64_t>());
    case Oid::kFloat4:
      return FloatText<float>(reader.Take<uint32_t>());
    case Oid::kFloat8:
      return FloatText<double>(reader.Take<uint64_t>());
    case Oid::kNumeric:
      return NumericText(reader);
    case Oid::kDate: {
      const auto days = reader.Take<int32_t>();
      return days == INT32_MAX ? "infinity" : days == INT32_MIN ? "-infinity" : DateText(days);
    }
    case Oid::kTime:
      return TimeText(reader.Take<int64_t>());
    case Oid::kTimestamp:
    case Oid::kTimestampTz:
      return TimestampText(reader.Take<int64_t>(), oid == Oid::kTimestamp ? "" : "+00");
    case Oid::kInterval: {
      const std::string micros = std::to_string(reader.Take<int64_t>()) + " microseconds";
      const std::string days = std::to_string(reader.Take<int32_t>()) + " days ";
      return std::to_string(reader.Take<int32_t>()) + " months " + days + micros;
    }
    case Oid::kUuid:
      return Hex(bytes);
    case Oid::kBytea:
      return BlobText(bytes);
    default:
      return std::string(bytes);
  }
}

std::string FromText(Oid oid, Bytes text) {
  if (oid != Oid::kBytea || !StartsWith(text, "\\x")) return std::string(text);
  const auto bytes = FromHex(text.substr(2));
  if (!bytes) BadValue("bytea");
  return BlobText(bytes->Reveal());
}

using Elements = std::vector<std::optional<std::string>>;

Elements BinaryElements(Bytes bytes) {
  Reader reader(bytes);
  const auto dimensions = reader.Take<uint32_t>();
  reader.TakeBytes(8);
  if (dimensions > 1) BadValue("array of one dimension");
  reader.TakeBytes(size_t{dimensions} * 8);
  Elements elements;
  while (!reader.AtEnd()) elements.push_back(reader.TakeValue());
  return elements;
}

Elements TextElements(Bytes text) {
  if (!StartsWith(text, "{") || !EndsWith(text, "}")) BadValue("array");
  Elements elements;
  for (size_t i = 1; i + 1 < text.size(); i++) {
    std::string element;
    const bool is_quoted = text[i] == '"';
    for (i += is_quoted ? 1 : 0; i + 1 < text.size() && text[i] != (is_quoted ? '"' : ','); i++) {
      if (!is_quoted && text[i] == '{') BadValue("array of one dimension");
      element += text[text[i] == '\\' ? ++i : i];
    }
    i += is_quoted ? 1 : 0;
    elements.push_back(!is_quoted && element == "NULL" ? std::nullopt : std::optional(element));
  }
  return elements;
}

Parameter DecodeArray(const PgType& element_type, bool is_binary, Bytes value) {
  std::vector<std::string> items;
  for (const auto& element : is_binary ? BinaryElements(value) : TextElements(value)) {
    std::string& item = items.emplace_back(element ? "'" : "NULL");
    if (!element) continue;
    for (const char c : (is_binary ? FromBinary : FromText)(element_type.oid, *element)) {
      item += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
    item += '\'';
  }
  return {(element_type.oid == Oid::kNumeric ? "DECIMAL(38,12)" : element_type.Canonical()) + "[]",
          "[" + Join(items, ", ") + "]"};
}

}  // namespace

std::string PgType::Canonical() const { return std::string(Split(duckdb_types, ',')[0]); }

const std::vector<PgType>& PgTypes() {
  static const std::vector<PgType> kTypes = {
      {Oid::kText, 1009, "text", -1, "VARCHAR"},
      {Oid::kBool, 1000, "boolean", 1, "BOOLEAN"},
      {Oid::kBytea, 1001, "bytea", -1, "BLOB"},
      {Oid::kInt2, 1005, "smallint", 2, "SMALLINT,TINYINT,UTINYINT"},
      {Oid::kInt4, 1007, "integer", 4, "INTEGER,USMALLINT"},
      {Oid::kInt8, 1016, "bigint", 8, "BIGINT,UINTEGER"},
      {Oid::kFloat4, 1021, "real", 4, "FLOAT"},
      {Oid::kFloat8, 1022, "double precision", 8, "DOUBLE"},
      {Oid::kNumeric, 1231, "numeric", -1, "DECIMAL,HUGEINT,UHUGEINT,UBIGINT,BIGNUM"},
      {Oid::kDate, 1182, "date", 4, "DATE"},
      {Oid::kTime, 1183, "time without time zone", 8, "TIME"},
      {Oid::kTimestamp, 1115, "timestamp without time zone", 8, "TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS"},
      {Oid::kTimestampTz, 1185, "timestamp with time zone", 8, "TIMESTAMP WITH TIME ZONE"},
      {Oid::kInterval, 1187, "interval", 16, "INTERVAL"},
      {Oid::kUuid, 2951, "uuid", 16, "UUID"},
      {Oid::kJson, 199, "json", -1, "JSON"},
  };
  return kTypes;
}

const PgType& PgTypeFor(std::string_view duckdb_type) {
  if (StartsWith(duckdb_type, "DECIMAL(") && EndsWith(duckdb_type, ")")) duckdb_type = "DECIMAL";
  for (const PgType& type : PgTypes()) {
    const auto names = Split(type.duckdb_types, ',');
    if (std::find(names.begin(), names.end(), duckdb_type) != names.end()) return type;
  }
  return PgTypes()[0];
}

void AppendBinaryNumeric(std::string& out, Bytes text) {
  const bool is_negative = StartsWith(text, "-");
  const auto parts = Split(text.substr(is_negative ? 1 : 0), '.');
  const Bytes fraction = parts.size() > 1 ? parts[1] : "";
  std::string digits = std::string((4 - parts[0].size() % 4) % 4, '0').append(parts[0]);
  auto weight = static_cast<int16_t>(digits.size() / 4 - 1);
  digits.append(fraction).append((4 - fraction.size() % 4) % 4, '0');
  for (; StartsWith(digits, "0000"); weight--) digits.erase(0, 4);
  while (EndsWith(digits, "0000")) digits.resize(digits.size() - 4);
  AppendBigEndian<uint16_t>(out, digits.size() / 4);
  AppendBigEndian<int16_t>(out, digits.empty() ? int16_t{0} : weight);
  AppendBigEndian<uint16_t>(out, is_negative ? kNegative : 0);
  AppendBigEndian<uint16_t>(out, fraction.size());
  for (size_t i = 0; i < digits.size(); i += 4) AppendBigEndian<uint16_t>(out, std::stoi(digits.substr(i, 4)));
}

Parameter DecodeParameter(uint32_t oid, bool is_binary, const std::optional<std::string>& value) try {
  constexpr uint32_t kVarchar = 1043;
  constexpr uint32_t kVarcharArray = 1015;
  if (oid == kVarchar || oid == kVarcharArray)
    oid = oid == kVarchar ? static_cast<uint32_t>(Oid::kText) : PgTypes()[0].array_oid;
  for (const PgType& type : PgTypes()) {
    if (oid == type.array_oid && value) return DecodeArray(type, is_binary, *value);
    if (oid != static_cast<uint32_t>(type.oid)) continue;
    if (!value) return {type.Canonical(), std::nullopt};
    if (is_binary && type.size > 0 && value->size() != static_cast<size_t>(type.size)) BadValue(type.name);
    const std::string text = (is_binary ? FromBinary : FromText)(type.oid, *value);
    return {type.oid == Oid::kNumeric ? NumericType(text) : type.Canonical(), text};
  }
  if (is_binary && value)
    throw SqlError("0A000", "binary parameters of type " + std::to_string(oid) + " are not supported; send text");
  return {"", value};
} catch (const ProtocolViolation&) {
  BadValue("binary value");
}

}  // namespace duckseal::postgres

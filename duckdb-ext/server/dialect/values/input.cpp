#include "server/dialect/values/input.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/byte_strings.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/json_text.hpp"
#include "server/dialect/values/moment_input.hpp"
#include "server/dialect/values/number_input.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

[[noreturn]] void BadText(const std::string& type, Bytes text) {
  throw SqlError("22P02", "invalid input syntax for type " + type + ": " + Quoted(text));
}

[[noreturn]] void BadBinary(const std::string& type) {
  throw SqlError("22P03", "a binary value is not a valid " + type);
}

template <class Float, class Bits>
std::string FloatText(Bits bits) {
  Float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  std::string text;
  AppendFloat(text, value);
  return text;
}

std::string BlobText(Bytes bytes) {
  const std::string digits = Hex(bytes);
  std::string text;
  for (size_t i = 0; i < digits.size(); i += 2) text.append("\\x").append(digits, i, 2);
  return text;
}

std::string FromBinary(const PgType& type, Bytes bytes) {
  const bool has_fixed_size = type.size > 0 && type.oid != Oid::kName && type.oid != Oid::kChar;
  if (has_fixed_size && bytes.size() != static_cast<size_t>(type.size)) BadBinary(type.sql_name);
  BinaryReader reader(bytes);
  if (type.IsObjectId()) return std::to_string(reader.Take<uint32_t>());
  switch (type.oid) {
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
      return ReadBinaryNumeric(reader);
    case Oid::kDate: {
      const auto days = reader.Take<int32_t>();
      return days == INT32_MAX ? "infinity" : days == INT32_MIN ? "-infinity" : DateText(days);
    }
    case Oid::kTime:
      return TimeText(reader.Take<int64_t>());
    case Oid::kTimeTz: {
      const std::string time = TimeText(reader.Take<int64_t>());
      return time + OffsetText(-int64_t{reader.Take<int32_t>()});
    }
    case Oid::kTimestamp:
    case Oid::kTimestampTz: {
      const auto micros = reader.Take<int64_t>();
      if (micros == INT64_MAX || micros == INT64_MIN) return micros > 0 ? "infinity" : "-infinity";
      return TimestampText(micros) + (type.oid == Oid::kTimestamp ? "" : "+00");
    }
    case Oid::kInterval: {
      Interval interval{};
      interval.micros = reader.Take<int64_t>();
      interval.days = reader.Take<int32_t>();
      interval.months = reader.Take<int32_t>();
      return IntervalText(interval);
    }
    case Oid::kUuid:
      return Hex(bytes);
    case Oid::kBytea:
      return BlobText(bytes);
    case Oid::kJsonb:
      if (reader.Take<uint8_t>() != 1) BadBinary("jsonb");
      return std::string(bytes.substr(1));
    default:
      return std::string(bytes);
  }
}

std::string FromText(const PgType& type, Bytes text) {
  if (type.category == 'D') return MomentForDuckDb(type.oid, text);
  switch (type.oid) {
    case Oid::kBool: {
      const std::optional<bool> value = ParseBoolean(text);
      if (!value) BadText(type.sql_name, text);
      return *value ? "true" : "false";
    }
    case Oid::kInt2:
    case Oid::kInt4:
    case Oid::kInt8:
    case Oid::kFloat4:
    case Oid::kFloat8:
    case Oid::kNumeric:
      return NumberForDuckDb(type, text);
    case Oid::kJson:
      json::RequireValid(text);
      return std::string(text);
    case Oid::kInterval:
      return IntervalText(ParseInterval(text));
    case Oid::kBytea: {
      const bool is_duckdbs_spelling = StartsWith(text, "\\x") && text.find("\\x", 2) != Bytes::npos;
      return is_duckdbs_spelling ? std::string(text) : BlobText(ParseBytea(text));
    }
    case Oid::kUuid:
      RequireUuidGroups(text);
      return std::string(text);
    default:
      return std::string(text);
  }
}

DecodedValue DecodeArray(const WireType& type, bool is_binary, Bytes value) {
  if (!is_binary && StartsWith(value, "[")) return {"", std::string(value)};  // A list as DuckDB spells it.
  std::optional<Elements> elements = is_binary ? ParseBinaryArray(value) : ParseArray(value);
  if (!elements) BadText(type.SqlName() + " of one dimension", value);
  std::vector<std::string> numbers;
  for (std::optional<std::string>& element : *elements) {
    if (!element) continue;
    element = is_binary ? FromBinary(*type.element, *element) : FromText(*type.element, *element);
    if (type.element->oid == Oid::kNumeric) numbers.push_back(*element);
  }
  if (type.Holder() == "JSON[]") {  // functions/json.cpp has the cast, which takes PostgreSQL's text.
    std::string text = "{";
    for (const std::optional<std::string>& element : *elements) {
      if (text.size() > 1) text += ',';
      if (element) AppendElement(text, *element);
      if (!element) text += "NULL";
    }
    return {type.Holder(), text + "}"};
  }
  return {numbers.empty() ? type.Holder() : ExactTypeFor(numbers) + "[]", ListText(*elements)};
}

}  // namespace

DecodedValue Decode(const WireType& type, bool is_binary, const std::optional<std::string>& value) try {
  if (type.IsText()) return {"VARCHAR", value};
  if (!value) return {type.Holder(), std::nullopt};
  if (type.is_array) return DecodeArray(type, is_binary, *value);
  const std::string text = is_binary ? FromBinary(*type.element, *value) : FromText(*type.element, *value);
  return {type.element->oid == Oid::kNumeric ? ExactTypeFor({text}) : type.Holder(), text};
} catch (const ProtocolViolation&) {  // It is only the value that is malformed, not the message.
  BadBinary(type.SqlName());
}

std::optional<bool> ParseBoolean(Bytes text) {
  const std::string word = Lower(Trim(text));
  if (word.empty()) return std::nullopt;
  if (word == "1" || word == "on" || StartsWith("true", word) || StartsWith("yes", word)) return true;
  if (word == "0" || word == "of" || word == "off" || StartsWith("false", word) || StartsWith("no", word)) return false;
  return std::nullopt;
}

}  // namespace duckseal::postgres

#include "postgres/row_encoder.hpp"

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "crypto/encoding.hpp"

namespace duckseal::postgres {
namespace {

/// Whether the value is encoded from DuckDB's text for it, and not from its bytes in memory.
bool GoesThroughText(Oid oid, bool is_binary) {
  if (oid == Oid::kBool || oid == Oid::kBytea) return false;
  return !is_binary || oid == Oid::kText || oid == Oid::kJson || oid == Oid::kNumeric || oid == Oid::kUuid;
}

cxx::LogicalTypeId IdOf(Oid oid) {
  using Id = cxx::LogicalTypeId;
  static const std::map<Oid, Id> kIds = {{Oid::kBool, Id::BOOLEAN},
                                         {Oid::kBytea, Id::BLOB},
                                         {Oid::kInt2, Id::SMALLINT},
                                         {Oid::kInt4, Id::INTEGER},
                                         {Oid::kInt8, Id::BIGINT},
                                         {Oid::kFloat4, Id::FLOAT},
                                         {Oid::kFloat8, Id::DOUBLE},
                                         {Oid::kDate, Id::DATE},
                                         {Oid::kTime, Id::TIME},
                                         {Oid::kTimestamp, Id::TIMESTAMP},
                                         {Oid::kTimestampTz, Id::TIMESTAMP_TZ},
                                         {Oid::kInterval, Id::INTERVAL}};
  return kIds.at(oid);
}

template <class Integer>
void AppendSince2000(std::string& out, Integer value, Integer epoch) {
  constexpr Integer kInfinity = std::numeric_limits<Integer>::max();
  const bool is_too_early = value < -kInfinity + epoch;
  AppendBigEndian<Integer>(out, value == kInfinity ? kInfinity : is_too_early ? -kInfinity - 1 : value - epoch);
}

void AppendFromText(std::string& out, Oid oid, bool is_binary, Bytes text) {
  if (is_binary && oid == Oid::kNumeric) return AppendBinaryNumeric(out, text);
  if (is_binary && oid == Oid::kUuid) {
    std::string digits;
    std::remove_copy(text.begin(), text.end(), std::back_inserter(digits), '-');
    out += FromHex(digits).value_or(Secret()).Reveal();
  } else if ((oid == Oid::kFloat4 || oid == Oid::kFloat8) && (EndsWith(text, "inf") || EndsWith(text, "nan"))) {
    out += EndsWith(text, "nan") ? "NaN" : text == "inf" ? "Infinity" : "-Infinity";
  } else {
    out += text;
  }
}

void AppendFromMemory(std::string& out, Oid oid, bool is_binary, const cxx::VectorView& view, size_t at) {
  switch (oid) {
    case Oid::kBool:
      out += is_binary ? static_cast<char>(view.Data<bool>()[at]) : view.Data<bool>()[at] ? 't' : 'f';
      return;
    case Oid::kBytea: {
      const Bytes bytes = view.Data<cxx::blob_t>()[at].view();
      if (is_binary) {
        out += bytes;
      } else {
        out += "\\x" + Hex(bytes);
      }
      return;
    }
    case Oid::kInt2:
      return AppendBigEndian(out, view.Data<int16_t>()[at]);
    case Oid::kInt4:
    case Oid::kFloat4:
      return AppendBigEndian(out, view.Data<uint32_t>()[at]);
    case Oid::kDate:
      return AppendSince2000(out, view.Data<int32_t>()[at], kEpochDays);
    case Oid::kTimestamp:
    case Oid::kTimestampTz:
      return AppendSince2000(out, view.Data<int64_t>()[at], kEpochMicros);
    case Oid::kInterval: {
      const cxx::interval_t interval = view.Data<cxx::interval_t>()[at];
      AppendBigEndian(out, interval.micros);
      AppendBigEndian(out, interval.days);
      return AppendBigEndian(out, interval.months);
    }
    default:  // int8, float8 and time
      return AppendBigEndian(out, view.Data<uint64_t>()[at]);
  }
}

}  // namespace

ResultColumns DescribeColumns(const cxx::Schema& schema) {
  ResultColumns columns;
  for (size_t i = 0; i < schema.GetFieldCount(); i++) {
    const cxx::LogicalType type = schema.GetFieldType(i);
    const bool is_decimal = type.GetTypeId() == cxx::LogicalTypeId::DECIMAL;
    const int32_t modifier = is_decimal ? type.GetDecimalWidth() * 65536 + type.GetDecimalScale() + 4 : -1;
    columns.push_back({std::string(schema.GetFieldName(i)), &PgTypeFor(type.ToText()), modifier});
  }
  if (columns.size() > INT16_MAX) throw SqlError("54011", "a result may have at most 32,767 columns");
  return columns;
}

void AppendRowDescription(std::string& out, const ResultColumns& columns, const Formats& formats) {
  formats.Check(columns.size());
  Message message(out, 'T');
  message.Add<uint16_t>(columns.size());
  for (size_t i = 0; i < columns.size(); i++) {
    message.AddString(columns[i].name)
        .Add<uint32_t>(0)
        .Add<uint16_t>(0)
        .Add(static_cast<uint32_t>(columns[i].type->oid));
    message.Add(columns[i].type->size).Add(columns[i].modifier).Add<uint16_t>(formats.IsBinary(i) ? 1 : 0);
  }
}

std::vector<cxx::LogicalType> RowEncoder::CastTypes(cxx::Factory& factory, const ResultColumns& columns,
                                                    const Formats& formats) {
  std::vector<cxx::LogicalType> types;
  for (size_t i = 0; i < columns.size(); i++) {
    const PgType& type = *columns[i].type;
    types.push_back(factory.CreateType(GoesThroughText(type.oid, formats.IsBinary(i)) ? cxx::LogicalTypeId::VARCHAR
                                                                                      : IdOf(type.oid)));
  }
  return types;
}

RowEncoder::RowEncoder(cxx::Factory& factory, const cxx::DataChunk& chunk, const ResultColumns& columns,
                       const Formats& formats)
    : rows_(chunk.GetRowCount()), cast_(factory, CastTypes(factory, columns, formats)) {
  for (size_t i = 0; i < columns.size(); i++) {
    cxx::Vector target = cast_.GetVector(i);
    chunk.GetVector(i).Cast(factory, target);
    target.Flatten();
    columns_.push_back({columns[i].type->oid, formats.IsBinary(i), target.GetView()});
  }
}

void RowEncoder::AppendRow(std::string& out, size_t row) const {
  Message message(out, 'D');
  message.Add<uint16_t>(columns_.size());
  for (const Column& column : columns_) {
    message.Add<int32_t>(-1);
    if (!column.view.IsValid(row)) continue;
    const size_t start = out.size();
    const size_t at = column.view.SelAt(row);
    if (GoesThroughText(column.oid, column.is_binary)) {
      AppendFromText(out, column.oid, column.is_binary, column.view.Data<cxx::varchar_t>()[at].view());
    } else {
      AppendFromMemory(out, column.oid, column.is_binary, column.view, at);
    }
    SetLength(out, start - 4, out.size() - start);
  }
}

}  // namespace duckseal::postgres

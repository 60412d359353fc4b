#include "server/pgwire/row_encoder.hpp"

#include <algorithm>
#include <limits>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numbers.hpp"

// NOLINTBEGIN(misc-no-recursion): `kDeepestRecord` bounds it
namespace duckseal::postgres {
namespace {

constexpr int32_t kNullLength = -1;
constexpr char kJsonbVersion = 1;
/// Each level doubles the quotes in the text of those within it.
constexpr size_t kDeepestRecord = 8;

bool IsFloat(Oid oid) { return oid == Oid::kFloat4 || oid == Oid::kFloat8; }

bool GoesThroughText(Oid oid, bool is_binary) {
  if (oid == Oid::kJsonb || oid == Oid::kBpchar) return true;
  if (is_binary) return oid == Oid::kText || oid == Oid::kJson || oid == Oid::kNumeric || oid == Oid::kChar;
  return !IsFloat(oid) && oid != Oid::kBool && oid != Oid::kBytea && oid != Oid::kInterval;
}

/// DuckDB writes NaN and the infinities bare, which is not JSON. PostgreSQL puts them in quotes.
void AppendJson(std::string& out, Bytes text) {
  bool is_in_string = false;
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); i++) {
    if (is_in_string && text[i] == '\\') {
      i++;
    } else if (text[i] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string && (text[i] == 'N' || text[i] == 'I' || StartsWith(text.substr(i), "-I"))) {
      const size_t end = std::min(text.find_first_of(",]} \n", i), text.size());
      out.append(text.substr(copied, i - copied)).append("\"").append(text.substr(i, end - i)).append("\"");
      copied = i = end;
    }
  }
  out += text.substr(copied);
}

void AppendFromText(std::string& out, const PgType& type, bool is_binary, Bytes text) {
  if (type.oid == Oid::kNumeric && is_binary) return AppendBinaryNumeric(out, text);
  if (type.oid == Oid::kJsonb && is_binary) out += kJsonbVersion;
  if (type.oid == Oid::kJson) return AppendJson(out, text);
  if (type.category == 'D') return AppendMoment(out, text);
  const bool is_number = IsFloat(type.oid) || type.oid == Oid::kNumeric;
  if (is_number && (EndsWith(text, "inf") || EndsWith(text, "nan"))) {
    out += EndsWith(text, "nan") ? "NaN" : text == "inf" ? "Infinity" : "-Infinity";
  } else if (is_number && (text[0] == '.' || StartsWith(text, "-."))) {
    out.append(text[0] == '.' ? "0" : "-0").append(text.substr(text.find('.')));
  } else {
    out += text;
  }
}

void AppendTextFromMemory(std::string& out, Oid oid, bool has_iso_intervals, const cxx::VectorView& view, size_t at) {
  if (oid == Oid::kFloat4) return AppendFloat(out, view.Data<float>()[at]);
  if (oid == Oid::kFloat8) return AppendFloat(out, view.Data<double>()[at]);
  if (oid == Oid::kBool) {
    out += view.Data<bool>()[at] ? 't' : 'f';
  } else if (oid == Oid::kBytea) {
    out += "\\x" + Hex(view.Data<cxx::blob_t>()[at].view());
  } else {
    const cxx::interval_t interval = view.Data<cxx::interval_t>()[at];
    AppendInterval(out, {interval.months, interval.days, interval.micros}, has_iso_intervals);
  }
}

template <class Integer>
void AppendSince2000(std::string& out, Integer value, Integer epoch) {
  constexpr Integer kInfinity = std::numeric_limits<Integer>::max();
  const bool is_too_early = value < -kInfinity + epoch;
  AppendBigEndian<Integer>(out, value == kInfinity ? kInfinity : is_too_early ? -kInfinity - 1 : value - epoch);
}

/// Nanoseconds are cut off, so that nothing moves to the next day. The infinities stay.
int64_t Micros(int64_t value, bool has_nanoseconds) {
  return !has_nanoseconds || value == INT64_MAX || value <= -INT64_MAX ? value : FloorDivide(value, 1000);
}

void AppendBinaryFromMemory(std::string& out, Oid oid, bool has_nanoseconds, const cxx::VectorView& view, size_t at) {
  switch (oid) {
    case Oid::kBool:
      return AppendBigEndian<uint8_t>(out, view.Data<bool>()[at] ? 1 : 0);
    case Oid::kBytea:
      out += view.Data<cxx::blob_t>()[at].view();
      return;
    case Oid::kInt2:
      return AppendBigEndian(out, view.Data<int16_t>()[at]);
    case Oid::kInt4:
    case Oid::kFloat4:
      return AppendBigEndian(out, view.Data<uint32_t>()[at]);
    case Oid::kInt8:
    case Oid::kFloat8:
      return AppendBigEndian(out, view.Data<uint64_t>()[at]);
    case Oid::kDate:
      return AppendSince2000(out, view.Data<int32_t>()[at], kEpochDays);
    case Oid::kTime:
      return AppendBigEndian(out, Micros(view.Data<int64_t>()[at], has_nanoseconds));
    case Oid::kTimeTz:
      AppendBigEndian(out, view.Data<cxx::dtime_tz_t>()[at].GetMicros());
      return AppendBigEndian<int32_t>(out, -view.Data<cxx::dtime_tz_t>()[at].GetOffset());
    case Oid::kTimestamp:
    case Oid::kTimestampTz:
      return AppendSince2000(out, Micros(view.Data<int64_t>()[at], has_nanoseconds), kEpochMicros);
    case Oid::kInterval: {
      const cxx::interval_t interval = view.Data<cxx::interval_t>()[at];
      AppendBigEndian(out, interval.micros);
      AppendBigEndian(out, interval.days);
      return AppendBigEndian(out, interval.months);
    }
    case Oid::kUuid: {
      const cxx::uuid_t::Decoded uuid = view.Data<cxx::uuid_t>()[at].Decode();
      out.append(std::begin(uuid.bytes), std::end(uuid.bytes));
      return;
    }
    default:  // The numbers of pg_catalog's objects.
      return AppendBigEndian<uint32_t>(out, view.Data<int64_t>()[at]);
  }
}

/// Appends a length, and then what `append` does.
template <class Append>
void AppendSized(std::string& out, bool is_null, const Append& append) {
  AppendBigEndian(out, kNullLength);
  if (is_null) return;
  const size_t start = out.size();
  append();
  SetLength(out, start - sizeof kNullLength, out.size() - start);
}

/// Of a record, or of an array of them.
ResultColumns FieldsOf(const cxx::LogicalType& type, bool is_array) {
  const cxx::LogicalType record = !is_array ? type.Copy() : type.GetParam(0).GetValue().Get<cxx::LogicalType>();
  ResultColumns fields;
  for (size_t i = 0; i < record.GetStructChildCount(); i++) {
    const std::string field = record.GetStructChildType(i).ToText();
    fields.push_back({"", WireTypeFor(field), field});
  }
  return fields;
}

}  // namespace

void AppendRowDescription(std::string& out, const ResultColumns& columns, const Formats& formats) {
  formats.Check(columns.size());
  Message message(out, 'T');
  message.Add<uint16_t>(columns.size());
  for (size_t i = 0; i < columns.size(); i++) {
    const WireType& type = columns[i].type;
    message.AddString(columns[i].name).Add<uint32_t>(0).Add<uint16_t>(0);
    message.Add(type.Id()).Add(type.Size()).Add(type.modifier).Add<uint16_t>(formats.IsBinary(i) ? 1 : 0);
  }
}

RowEncoder::RowEncoder(cxx::Factory& factory, const ResultColumns& columns, RowEncoding encoding, size_t depth)
    : encoding_(std::move(encoding)) {
  if (depth > kDeepestRecord)
    throw SqlError("54001", "rows in a result may be nested 8 deep. Use to_json for this one");
  encoding_.formats.Check(columns.size());
  for (const ResultColumn& result : columns) {
    const PgType& element = *result.type.element;
    Column column{result.type, encoding_.formats.IsBinary(columns_.size()), false, false, {}, {}, {}};
    if (element.oid == Oid::kRecord) {
      carriers_.push_back(factory.ParseType(result.source_type));
      const RowEncoding of_fields{Formats::All(column.is_binary), encoding_.has_iso_intervals};
      column.fields =
          std::make_unique<RowEncoder>(factory, FieldsOf(carriers_.back(), result.type.is_array), of_fields, depth + 1);
      columns_.push_back(std::move(column));
      continue;
    }
    column.goes_through_text = GoesThroughText(element.oid, column.is_binary);
    const std::string source = result.source_type.substr(0, result.source_type.find('['));
    column.has_nanoseconds = element.category == 'D' && EndsWith(source, "_NS");

    // A cast to text would drop the padding of a char(n).
    const bool is_text = column.goes_through_text && element.oid != Oid::kJson && element.oid != Oid::kBpchar;
    const std::string carrier = is_text ? "VARCHAR" : column.has_nanoseconds ? source : element.holder;
    carriers_.push_back(result.type.is_array ? factory.ParseType(carrier + "[]")
                        : is_text            ? factory.CreateType(cxx::LogicalTypeId::VARCHAR)
                                             : factory.CreateType(carrier));
    columns_.push_back(std::move(column));
  }
}

void RowEncoder::Load(cxx::Factory& factory, const cxx::DataChunk& chunk) {
  cast_.emplace(factory, carriers_);
  for (size_t i = 0; i < columns_.size(); i++) LoadColumn(factory, i, chunk.GetVector(i));
}

void RowEncoder::LoadFields(cxx::Factory& factory, const cxx::Vector& records) {
  cast_.emplace(factory, carriers_);
  for (size_t i = 0; i < columns_.size(); i++) {
    cast_->GetVector(i).SetSize(records.GetSize());  // The elements of arrays can be more than a chunk has rows.
    LoadColumn(factory, i, records.GetChild(i));
  }
}

void RowEncoder::LoadColumn(cxx::Factory& factory, size_t index, const cxx::Vector& source) {
  Column& column = columns_[index];
  cxx::Vector target = cast_->GetVector(index);
  source.Cast(factory, target);
  target.Flatten();
  column.values = target.GetView();
  if (column.type.is_array) {
    target = target.GetChild(0);
    target.Flatten();
    column.elements = target.GetView();
  }
  if (column.fields) column.fields->LoadFields(factory, target);
}

void RowEncoder::AppendTextRecord(std::string& out, size_t row) const {
  std::vector<std::string> texts(columns_.size());
  std::vector<std::optional<Bytes>> fields(columns_.size());
  for (size_t i = 0; i < columns_.size(); i++) {
    if (IsNull(i, row)) continue;
    AppendValue(texts[i], i, row);
    fields[i] = texts[i];
  }
  out += RowText(fields);
}

void RowEncoder::AppendBinaryRecord(std::string& out, size_t row) const {
  AppendBigEndian<uint32_t>(out, columns_.size());
  for (size_t i = 0; i < columns_.size(); i++) {
    AppendBigEndian(out, columns_[i].type.Id());
    AppendSized(out, IsNull(i, row), [&] { AppendValue(out, i, row); });
  }
}

void RowEncoder::AppendElementOf(std::string& out, const Column& column, const cxx::VectorView& view,
                                 size_t row) const {
  const PgType& type = *column.type.element;
  const size_t at = view.SelAt(row);
  if (column.fields) {
    column.is_binary ? column.fields->AppendBinaryRecord(out, at) : column.fields->AppendTextRecord(out, at);
  } else if (column.goes_through_text) {
    AppendFromText(out, type, column.is_binary, view.Data<cxx::varchar_t>()[at].view());
  } else if (column.is_binary) {
    AppendBinaryFromMemory(out, type.oid, column.has_nanoseconds, view, at);
  } else {
    AppendTextFromMemory(out, type.oid, encoding_.has_iso_intervals, view, at);
  }
}

void RowEncoder::AppendTextArray(std::string& out, const Column& column, cxx::list_entry_t list) const {
  out += '{';
  std::string element;
  for (size_t at = list.offset; at < list.offset + list.length; at++) {
    if (at > list.offset) out += ',';
    if (column.elements.IsValid(at)) {
      element.clear();
      AppendElementOf(element, column, column.elements, at);
      AppendElement(out, element);
    } else {
      out += "NULL";
    }
  }
  out += '}';
}

void RowEncoder::AppendBinaryArray(std::string& out, const Column& column, cxx::list_entry_t list) const {
  const size_t end = list.offset + list.length;
  bool has_null = false;
  for (size_t at = list.offset; at < end; at++) has_null = has_null || !column.elements.IsValid(at);
  const uint32_t dimensions = list.length > 0 ? 1 : 0;
  AppendBigEndian(out, dimensions);
  AppendBigEndian<uint32_t>(out, has_null ? 1 : 0);
  AppendBigEndian(out, static_cast<uint32_t>(column.type.element->oid));
  if (dimensions == 0) return;
  constexpr uint32_t kLowerBound = 1;
  AppendBigEndian<uint32_t>(out, list.length);
  AppendBigEndian(out, kLowerBound);
  for (size_t at = list.offset; at < end; at++) {
    AppendSized(out, !column.elements.IsValid(at), [&] { AppendElementOf(out, column, column.elements, at); });
  }
}

void RowEncoder::AppendValue(std::string& out, size_t column, size_t row) const {
  const Column& from = columns_[column];
  if (!from.type.is_array) return AppendElementOf(out, from, from.values, row);
  const cxx::list_entry_t list = from.values.Data<cxx::list_entry_t>()[from.values.SelAt(row)];
  if (from.is_binary) return AppendBinaryArray(out, from, list);
  AppendTextArray(out, from, list);
}

void RowEncoder::AppendFields(std::string& out, size_t row) const {
  AppendBigEndian<uint16_t>(out, columns_.size());
  for (size_t column = 0; column < columns_.size(); column++) {
    AppendSized(out, IsNull(column, row), [&] { AppendValue(out, column, row); });
  }
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

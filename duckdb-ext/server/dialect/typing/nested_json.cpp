#include "server/dialect/typing/nested_json.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/typing/nested_types.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/json_text.hpp"

// NOLINTBEGIN(misc-no-recursion): it goes no deeper than DuckDB has gone to make the type
namespace duckseal::postgres {
namespace {

using Id = cxx::LogicalTypeId;

Elements JsonOf(cxx::Factory& factory, const cxx::Vector& vector);

Elements AsDuckDbCasts(cxx::Factory& factory, const cxx::Vector& vector) {
  std::vector<cxx::LogicalType> types;
  types.push_back(EngineType(factory, "JSON").Copy());
  const cxx::DataChunk chunk(factory, types);
  cxx::Vector cast = chunk.GetVector(0);
  // A cast would take text to be JSON already.
  const bool is_text = vector.GetLogicalType().GetTypeId() == Id::VARCHAR && vector.GetLogicalType() != types[0];
  if (!is_text) vector.Cast(factory, cast);
  const kernels::BytesReader reader(is_text ? vector : cast);
  Elements values(vector.GetSize());
  for (size_t row = 0; row < values.size(); row++) {
    if (reader.Has(row)) values[row] = is_text ? json::StringOf(reader.At(row)) : std::string(reader.At(row));
  }
  return values;
}

/// Gathers what stands between the brackets, for each row that is not null.
class Containers {
 public:
  Containers(const cxx::Vector& vector, bool is_object) : texts_(vector.GetSize()), is_object_(is_object) {
    const cxx::VectorView view = vector.GetView();
    for (size_t row = 0; row < texts_.size(); row++) {
      if (view.IsValid(row)) texts_[row].emplace(1, is_object ? '{' : '[');
    }
  }

  bool Has(size_t row) const { return texts_.at(row).has_value(); }

  void Add(size_t row, Bytes key, const std::optional<std::string>& value) {
    std::optional<std::string>& text = texts_.at(row);
    if (!text) return;
    if (text->size() > 1) *text += ',';
    if (is_object_) text->append(json::StringOf(key)).append(":");
    json::RequireRoomFor(text->append(value.value_or("null")));
  }

  Elements Closed() && {
    for (std::optional<std::string>& text : texts_) {
      if (text) *text += is_object_ ? '}' : ']';
    }
    return std::move(texts_);
  }

 private:
  Elements texts_;
  bool is_object_;
};

Elements OfRows(cxx::Factory& factory, const cxx::Vector& vector, const cxx::LogicalType& type) {
  const bool has_names = type.GetTypeId() == Id::STRUCT;
  Containers rows(vector, has_names);
  for (size_t field = 0; field < vector.GetChildCount(); field++) {
    const std::string name = has_names ? type.GetStructChildName(field) : "";
    const Elements values = JsonOf(factory, vector.GetChild(field));
    for (size_t row = 0; row < vector.GetSize(); row++) rows.Add(row, name, values.at(row));
  }
  return std::move(rows).Closed();
}

Elements OfLists(cxx::Factory& factory, const cxx::Vector& vector, const cxx::LogicalType& type) {
  const bool is_map = type.GetTypeId() == Id::MAP;
  const size_t fixed_size = type.GetTypeId() == Id::ARRAY ? type.GetArraySize() : 0;
  const cxx::Vector entries = vector.GetChild(0);
  entries.Flatten();
  const Elements keys = is_map ? JsonOf(factory, entries.GetChild(0)) : Elements();
  const Elements values = is_map ? JsonOf(factory, entries.GetChild(1)) : JsonOf(factory, entries);
  const cxx::VectorView view = vector.GetView();
  Containers lists(vector, is_map);
  for (size_t row = 0; row < vector.GetSize(); row++) {
    if (!lists.Has(row)) continue;
    const cxx::list_entry_t list =
        fixed_size > 0 ? cxx::list_entry_t{row * fixed_size, fixed_size} : view.Data<cxx::list_entry_t>()[row];
    for (size_t at = list.offset; at < list.offset + list.length; at++) {
      lists.Add(row, is_map ? json::Unescaped(keys.at(at).value_or("")) : "", values.at(at));
    }
  }
  return std::move(lists).Closed();
}

Elements JsonOf(cxx::Factory& factory, const cxx::Vector& vector) {
  const cxx::LogicalType type = vector.GetLogicalType();
  const Id id = type.GetTypeId();
  vector.Flatten();
  if (!HoldsOwnType(SqlType::OfDuckDb(type.ToText()))) return AsDuckDbCasts(factory, vector);
  if (id == Id::STRUCT || id == Id::TUPLE) return OfRows(factory, vector, type);
  if (id == Id::LIST || id == Id::ARRAY || id == Id::MAP) return OfLists(factory, vector, type);
  if (id == Id::UNION) throw SqlError("0A000", "a UNION cannot hold a numeric or a jsonb here. Cast that to text");
  return AsDuckDbCasts(factory, vector);
}

}  // namespace

Kernel NestedToJson(cxx::Factory& factory, const SqlType& source) {
  const auto run = [&factory](const std::vector<cxx::Vector>& arguments, cxx::Vector& result, size_t& row,
                              size_t count) {
    const Elements texts = JsonOf(factory, arguments[0]);
    kernels::Carrier<std::optional<std::string>>::Writer writer(result);
    for (; row < count; row++) writer.Set(row, texts.at(row));
  };
  return {{source}, SqlType::Of(Oid::kJson), run};
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

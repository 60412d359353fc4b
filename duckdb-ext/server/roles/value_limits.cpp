#include "server/roles/value_limits.hpp"

#include <algorithm>

#include "core/parquet/thrift.hpp"
#include "engine/assumptions.hpp"

namespace duckseal::roles {
namespace {

/// The same as DuckDB's limit for expressions.
constexpr size_t kDeepestValue = 1000;
/// In one call, which covers up to 2,048 rows. That many take 2 GiB.
constexpr double kLongestTimeSeries = 1U << 28U;

/// It only lends its bind step, and is not on the list of functions that can be called.
constexpr const char* kStructureChecker = "duckseal_check_json_structure";

/// It need not be valid JSON. Up to its first fault, a parser sees the same depth.
void RequireShallowJson(Bytes text) {
  if (text.size() <= kDeepestValue) return;
  size_t depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); i++) {
    const char c = text[i];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string && c == '\\') {
      i++;
    } else if (!is_in_string && (c == '[' || c == '{')) {
      depth++;
    } else if (!is_in_string && (c == ']' || c == '}') && depth > 0) {
      depth--;
    }
    if (depth > kDeepestValue) throw Error("This JSON is nested too deeply: the server's limit is 1,000 levels");
  }
}

cxx::Vector Borrow(void* handle) { return cxx::detail::HandleFactory::Make<cxx::Vector>(handle); }

cxx::VectorView ViewOf(const cxx::Vector& vector) {
  if (vector.GetVectorType() == cxx::VectorType::OTHER) vector.Flatten();
  return vector.GetView();
}

void CheckJsonArguments(const std::vector<void*>& arguments) {
  for (void* handle : arguments) {
    const cxx::Vector argument = Borrow(handle);
    if (argument.GetLogicalType().GetTypeId() != cxx::LogicalTypeId::VARCHAR) continue;
    const cxx::VectorView view = ViewOf(argument);
    for (size_t row = 0; row < view.count; row++) {
      if (view.IsValid(row)) RequireShallowJson(view.Data<cxx::varchar_t>()[view.SelAt(row)].view());
    }
  }
}

void CheckJsonStructure(cxx::ScalarFunction::BindInput& input) {
  const auto structure = input.TryGetConstantArgument(1);
  if (!structure || structure->IsNull()) return;
  try {
    RequireShallowJson(structure->ToText());
  } catch (const Error& error) {
    throw cxx::InvalidInputException(error.what());
  }
}

/// One field of a list of structs, in one row.
template <class T>
class ListField {
 public:
  ListField(void* list, size_t field, size_t row) : view_(Borrow(list).GetChild(0).GetChild(field).GetView()) {
    const cxx::VectorView lists = Borrow(list).GetView();
    entry_ = lists.Data<cxx::list_entry_t>()[lists.SelAt(row)];
  }

  T At(uint64_t index) const {
    if (index >= entry_.length) throw Error("This VARIANT is malformed");
    return view_.Data<T>()[view_.SelAt(entry_.offset + index)];
  }

 private:
  cxx::VectorView view_;
  cxx::list_entry_t entry_{};
};

/// A nested value's data are its number of children, and where those begin among all children.
void RequireShallowVariant(const VariantRows& rows, size_t row) {
  const ListField<uint8_t> types(rows.values, 0, row);
  const ListField<uint32_t> offsets(rows.values, 1, row);
  const ListField<uint32_t> children(rows.children, 1, row);
  const cxx::VectorView blobs = Borrow(rows.data).GetView();
  const Bytes data = blobs.Data<cxx::varchar_t>()[blobs.SelAt(row)].view();
  std::vector<uint32_t> level{0};
  for (size_t depth = 0; !level.empty(); depth++) {
    if (depth > kDeepestValue) throw Error("This VARIANT is nested too deeply: the server's limit is 1,000 levels");
    for (const uint32_t value : std::exchange(level, {})) {
      if (types.At(value) != assumptions::kVariantObject && types.At(value) != assumptions::kVariantArray) continue;
      Bytes rest = data.substr(offsets.At(value));
      const uint64_t count = thrift::TakeVarint(rest);
      const uint64_t first = count > 0 ? thrift::TakeVarint(rest) : 0;
      for (uint64_t child = first; child < first + count; child++) level.push_back(children.At(child));
    }
  }
}

/// Most functions of a VARIANT recurse without allocating, so a deep one must never come to exist.
void CheckVariants(const VariantRows& rows) {
  const cxx::VectorView whole = Borrow(rows.whole).GetView();
  const cxx::VectorView values = Borrow(rows.values).GetView();
  for (size_t row = rows.first; row < rows.first + rows.count; row++) {
    if (!whole.IsValid(row) || !values.IsValid(row)) continue;
    if (values.Data<cxx::list_entry_t>()[values.SelAt(row)].length > kDeepestValue) RequireShallowVariant(rows, row);
  }
}

/// A series of timestamps is counted step by step before anything is allocated for it.
void CheckTimeSeries(const std::vector<void*>& arguments) {
  constexpr double kMicrosPerDay = 86'400e6;
  if (arguments.size() != 3 || Borrow(arguments[2]).GetLogicalType().GetTypeId() != cxx::LogicalTypeId::INTERVAL) {
    return;
  }
  const cxx::VectorView starts = ViewOf(Borrow(arguments[0]));
  const cxx::VectorView ends = ViewOf(Borrow(arguments[1]));
  const cxx::VectorView steps = ViewOf(Borrow(arguments[2]));
  double elements = 0;
  for (size_t row = 0; row < std::min({starts.count, ends.count, steps.count}); row++) {
    if (!starts.IsValid(row) || !ends.IsValid(row) || !steps.IsValid(row)) continue;
    const cxx::interval_t step = steps.Data<cxx::interval_t>()[steps.SelAt(row)];
    const double step_micros = (step.months * 30.0 + step.days) * kMicrosPerDay + static_cast<double>(step.micros);
    const double span = static_cast<double>(ends.Data<int64_t>()[ends.SelAt(row)]) -
                        static_cast<double>(starts.Data<int64_t>()[starts.SelAt(row)]);
    if (step_micros != 0) elements += std::max(span / step_micros, 0.0);
  }
  if (elements > kLongestTimeSeries) {
    throw Error(
        "These lists of timestamps are over this server's limit of 268,435,456 elements. Take a longer step, "
        "or use the function in a FROM clause");
  }
}

}  // namespace

void LimitValues(cxx::Connection& connection) {
  cxx::Factory& factory = connection.GetFactory();
  for (const char* function : {"json_contains", "json_pretty"}) {
    CheckArgumentsOf(RawHandle(factory), function, CheckJsonArguments);
  }
  for (const char* function : {"generate_series", "range"}) {
    CheckArgumentsOf(RawHandle(factory), function, CheckTimeSeries);
  }

  CheckNewVariants(RawHandle(factory), CheckVariants);

  auto checker = cxx::ScalarFunction::Create(factory);
  checker.SetName(kStructureChecker).SetBindCallback(CheckJsonStructure).SetExecCallback([](auto& /*input*/) {});
  checker.GetSignature().SetReturnType(factory.ParseType("BOOLEAN"));
  connection.Register(checker);
  CheckBindingOf(RawHandle(factory), {"from_json", "from_json_strict", "json_transform", "json_transform_strict"},
                 kStructureChecker);
}

}  // namespace duckseal::roles

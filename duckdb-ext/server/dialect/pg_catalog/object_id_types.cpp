#include "core/base/text.hpp"
#include "server/dialect/pg_catalog/objects.hpp"
#include "server/dialect/pg_catalog/parts.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using Input = cxx::CastFunction::ExecInput;

constexpr int64_t kImplicit = 1;
constexpr int64_t kExplicit = -1;

/// Calls `convert` with the output, the row and the value, for each value that is not null.
template <class Value, class Convert>
void ForEachValue(Input& input, const Convert& convert) {
  const cxx::VectorView values = FlatView(input.GetInput());
  cxx::Vector output = input.GetOutput();
  output.SetSize(input.GetRowCount());
  ThroughEngine([&] {
    for (size_t row = 0; row < input.GetRowCount(); row++) {
      if (values.IsValid(row)) {
        convert(output, row, values.Data<Value>()[values.SelAt(row)]);
      } else {
        output.SetNull(row);
      }
    }
  });
}

void CopyNumbers(Input& input) {
  ForEachValue<int64_t>(
      input, [](cxx::Vector& output, size_t row, int64_t oid) { output.GetDataMutable<int64_t>()[row] = oid; });
}

void CopyTexts(Input& input) {
  ForEachValue<cxx::varchar_t>(input, [](cxx::Vector& output, size_t row, const cxx::varchar_t& text) {
    output.AssignString(row, text.view());
  });
}

void NumbersToNames(Input& input) {
  const Oid kind = input.GetUserData<Oid>();
  Backend& backend = Backend::Of(input.GetContext());
  ForEachValue<int64_t>(input, [&](cxx::Vector& output, size_t row, int64_t oid) {
    output.AssignString(row, oid == 0 ? "-" : NameOfObject(kind, backend, oid).value_or(std::to_string(oid)));
  });
}

/// An `oidvector` is written with spaces, and without braces.
void VectorsToText(Input& input) {
  input.GetInput().Flatten();
  const cxx::VectorView numbers = FlatView(input.GetInput().GetChild(0));
  ForEachValue<cxx::list_entry_t>(input, [&](cxx::Vector& output, size_t row, const cxx::list_entry_t& list) {
    std::string text;
    for (size_t at = list.offset; at < list.offset + list.length; at++) {
      if (at > list.offset) text += ' ';
      text += std::to_string(numbers.IsValid(at) ? numbers.Data<int64_t>()[numbers.SelAt(at)] : 0);
    }
    output.AssignString(row, text);
  });
}

void NamesToNumbers(Input& input) {
  constexpr size_t kMostDigits = 10;
  const Oid kind = input.GetUserData<Oid>();
  Backend& backend = Backend::Of(input.GetContext());
  ForEachValue<cxx::varchar_t>(input, [&](cxx::Vector& output, size_t row, const cxx::varchar_t& text) {
    const std::string name(text.view() == "-" ? "0" : text.view());
    const bool is_number = IsDigits(name) && name.size() <= kMostDigits;
    if (const auto oid = is_number ? std::optional<int64_t>(std::stoll(name)) : FindObject(kind, backend, name)) {
      output.GetDataMutable<int64_t>()[row] = *oid;
    } else if (input.GetMode() == cxx::CastMode::TRY) {
      output.SetNull(row);
    } else {
      NoSuchObject(kind, name);
    }
  });
}

}  // namespace

void AddObjectIdTypes(cxx::Connection& connection) {
  cxx::Factory& factory = connection.GetFactory();
  const auto add_type = [&](const PgType& type, const char* base) {
    auto custom = cxx::CustomType::Create(factory);
    connection.Register(custom.SetName(type.holder).SetBaseType(factory.CreateType(base)));
  };
  const auto add_cast = [&](const char* from, const char* to, int64_t cost, cxx::CastFunction::ExecCallback run,
                            Oid kind) {
    auto cast = cxx::CastFunction::Create(factory);
    cast.SetSourceType(factory.CreateType(from)).SetTargetType(factory.CreateType(to)).SetImplicitCastCost(cost);
    connection.Register(cast.SetUserData<Oid>(kind).SetExecCallback(run));
  };

  const PgType& character = TypeOf(Oid::kChar);
  add_type(character, "VARCHAR");
  add_cast(character.holder, "VARCHAR", kImplicit, CopyTexts, character.oid);
  const PgType& oid = TypeOf(Oid::kOid);
  for (const PgType& type : PgTypes()) {
    if (!type.IsObjectId()) continue;
    add_type(type, "BIGINT");
    add_cast(type.holder, "BIGINT", kImplicit, CopyNumbers, type.oid);
    if (&type == &oid) continue;
    add_cast(type.holder, oid.holder, kImplicit, CopyNumbers, type.oid);
    add_cast(type.holder, "VARCHAR", kExplicit, NumbersToNames, type.oid);
    add_cast("VARCHAR", type.holder, kExplicit, NamesToNumbers, type.oid);
  }
  auto vector = cxx::CustomType::Create(factory);
  connection.Register(vector.SetName("oidvector").SetBaseType(factory.ParseType("pg_oid[]")));
  add_cast("oidvector", "VARCHAR", kExplicit, VectorsToText, oid.oid);
}

}  // namespace duckseal::postgres

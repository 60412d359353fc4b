#include "engine/row_function.hpp"

#include <optional>

namespace duckseal {
namespace {

struct Scan {
  std::optional<std::vector<RowFunction::Row>> rows;
  size_t next = 0;
};

void Bind(cxx::TableFunction::BindInput& input) {
  const auto& function = input.GetUserData<RowFunction>();
  for (const auto& column : function.columns) {
    input.AddResultColumn(column.name, input.GetContext().GetFactory().ParseType(column.type));
  }
  RowFunction::Arguments arguments;
  for (size_t i = 0; i < function.parameters.size(); i++) {
    const cxx::Value value = input.GetConstantArgument(i);
    if (value.IsNull())
      throw cxx::InvalidInputException(function.name + " needs a " + function.parameters[i] + ", not NULL");
    arguments.push_back(value.ToText());
  }
  input.SetBindData<RowFunction::Arguments>(std::move(arguments));
}

void Execute(cxx::TableFunction::ExecInput& input) {
  auto& scan = input.GetGlobalState<Scan>();
  if (!scan.rows) {
    scan.rows = AsSqlError([&] {
      return input.GetUserData<RowFunction>().run(input.GetContext(), input.GetBindData<RowFunction::Arguments>());
    });
  }
  const cxx::DataChunk chunk = input.GetOutputChunk();
  const size_t count = std::min<size_t>(scan.rows->size() - scan.next, chunk.GetCapacity());
  for (size_t column = 0; column < chunk.GetVectorCount(); column++) {
    cxx::Vector vector = chunk.GetVector(column);
    vector.SetSize(count);
    for (size_t row = 0; row < count; row++) vector.SetValue(row, (*scan.rows)[scan.next + row][column]);
  }
  scan.next += count;
}

}  // namespace

cxx::TableFunction RowFunction::Build(cxx::Factory& factory) const {
  auto function = cxx::TableFunction::Create(factory);
  function.SetName(name)
      .SetUserData<RowFunction>(*this)
      .SetBindCallback(Bind)
      .SetInitGlobalCallback([](cxx::TableFunction::InitGlobalInput& input) { input.SetGlobalState<Scan>(); })
      .SetExecCallback(Execute);
  for (const std::string& parameter : parameters)
    function.GetSignature().AddParameter(parameter, factory.ParseType("VARCHAR"));
  return function;
}

}  // namespace duckseal

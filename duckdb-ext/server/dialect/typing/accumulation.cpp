#include "server/dialect/typing/accumulation.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "server/dialect/sql_state.hpp"
#include "server/dialect/typing/install.hpp"

namespace duckseal::postgres {
namespace {

using Function = cxx::AggregateFunction;
using Forms = std::vector<Accumulation>;

/// A form reads its arguments' memory as their types say, and SQL can call an aggregate with any arguments.
bool Takes(const Accumulation& form, Function::BindInput& input) {
  if (input.GetArgCount() < form.parameters.size()) return false;
  cxx::Factory& factory = input.GetContext().GetFactory();
  for (size_t i = 0; i < form.parameters.size(); i++) {
    const std::string& holder = form.parameters[i].holder;
    const cxx::LogicalType given = input.GetArgType(i);
    const bool fits = holder.empty() ? ScaledIntegers::CanRead(SqlType::OfDuckDb(given.ToText()))
                                     : given == EngineType(factory, holder);
    if (!fits) return false;
  }
  return true;
}

void Bind(Function::BindInput& input) {
  for (const Accumulation& form : input.GetUserData<Forms>()) {
    if (!Takes(form, input)) continue;
    input.SetReturnType(EngineType(input.GetContext().GetFactory(), form.result.holder));
    input.SetBindData<const Accumulation*>(&form);
    return;
  }
  throw cxx::InvalidInputException(WithSqlState("42883", "the aggregate takes no arguments of these types. Cast them"));
}

template <class Input>
const Accumulation& FormOf(const Input& input) {
  return *input.template GetBindData<const Accumulation*>();
}

template <class Work>
void KeepingSqlState(const Work& work) {
  try {
    work();
  } catch (const SqlError& error) {
    throw cxx::InvalidInputException(WithSqlState(error.state, error.what()));
  }
}

void Start(Function::InitInput& input) {
  std::for_each_n(input.GetStates(), input.GetStateCount(), FormOf(input).start);
}

void Add(Function::UpdateInput& input) {
  std::vector<cxx::Vector> arguments;
  for (size_t i = 0; i < input.GetArgCount(); i++) arguments.push_back(input.GetArg(i));
  KeepingSqlState([&] { FormOf(input).add(arguments, input.GetStates(), input.GetRowCount()); });
}

void Merge(Function::CombineInput& input) {
  const auto merge = FormOf(input).merge;
  void** sources = input.GetSources();
  void** targets = input.GetTargets();
  KeepingSqlState([&, count = input.GetStateCount()] {
    for (size_t i = 0; i < count; i++) merge(sources[i], targets[i]);
  });
}

void Finish(Function::FinalizeInput& input) {
  cxx::Vector result = input.GetResult();
  result.SetSize(std::max(result.GetSize(), input.GetResultOffset() + input.GetStateCount()));
  KeepingSqlState(
      [&] { FormOf(input).finish(input.GetStates(), input.GetStateCount(), result, input.GetResultOffset()); });
}

void End(Function::DestroyInput& input) {
  std::for_each_n(input.GetStates(), input.GetStateCount(), FormOf(input).end);
}

}  // namespace

void RegisterAggregate(cxx::Connection& connection, const std::string& name, std::vector<Accumulation> forms) {
  cxx::Factory& factory = connection.GetFactory();
  const cxx::LogicalType any = factory.CreateType(cxx::LogicalTypeId::ANY);
  auto function = Function::Create(factory);
  function.SetName(name).SetUserData<Forms>(std::move(forms)).SetNullHandling(cxx::FunctionNullHandling::SPECIAL);
  function.GetSignature().AddArgs("arguments", any).SetReturnType(any);
  function.SetBindCallback(Bind).SetInitCallback(Start).SetUpdateCallback(Add).SetCombineCallback(Merge);
  function.SetSizeCallback([](Function::SizeInput& input) { input.SetStateSize(FormOf(input).state_size); });
  connection.Register(function.SetFinalizeCallback(Finish).SetDestroyCallback(End));
}

}  // namespace duckseal::postgres

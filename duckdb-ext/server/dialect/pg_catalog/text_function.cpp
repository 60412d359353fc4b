#include "server/dialect/pg_catalog/text_function.hpp"

#include <charconv>

#include "core/base/text.hpp"
#include "server/dialect/sql_state.hpp"

namespace duckseal::postgres {
namespace {

void Execute(cxx::ScalarFunction::ExecInput& input) {
  const auto& function = input.GetUserData<TextFunction>();
  std::vector<cxx::VectorView> views;
  while (views.size() < function.arity) views.push_back(FlatView(input.GetArg(views.size())));
  cxx::Vector results = input.GetResult();
  results.SetSize(input.GetRowCount());
  TextFunction::Call call(input.GetContext());
  ThroughEngine([&] {
    for (size_t row = 0; row < input.GetRowCount(); row++) {
      call.arguments.clear();
      for (const cxx::VectorView& view : views) {
        if (view.IsValid(row)) call.arguments.push_back(view.Data<cxx::varchar_t>()[view.SelAt(row)].view());
      }
      if (const auto result = call.arguments.size() == function.arity ? function.run(call) : std::nullopt) {
        results.AssignString(row, *result);
      } else {
        results.SetNull(row);
      }
    }
  });
}

}  // namespace

int64_t TextFunction::Call::Integer(size_t index) const {
  const std::string_view text = arguments.at(index);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    throw SqlError("22P02", Quoted(text) + " is not an integer");
  return value;
}

Backend& TextFunction::Call::Caller() {
  if (caller_ == nullptr) caller_ = &Backend::Of(context);
  return *caller_;
}

void TextFunction::Register(cxx::Connection& connection) const {
  using Stability = cxx::FunctionStability;
  cxx::Factory& factory = connection.GetFactory();
  const cxx::LogicalType text = factory.CreateType(cxx::LogicalTypeId::VARCHAR);
  auto function = cxx::ScalarFunction::Create(factory);
  function.SetName(name).SetUserData<TextFunction>(*this).SetExecCallback(Execute);
  function.SetFallibility(cxx::FunctionFallibility::FALLIBLE).SetNullHandling(cxx::FunctionNullHandling::SPECIAL);
  function.SetStability(kind == Kind::kPure   ? Stability::CONSISTENT
                        : kind == Kind::kActs ? Stability::VOLATILE
                                              : Stability::CONSISTENT_WITHIN_QUERY);
  for (size_t i = 0; i < arity; i++) function.GetSignature().AddParameter("argument" + std::to_string(i), text);
  function.GetSignature().SetReturnType(text);
  connection.Register(function);
}

void ThroughEngine(const std::function<void()>& work) {
  try {
    work();
  } catch (const SqlError& error) {
    throw cxx::InvalidInputException(WithSqlState(error.state, error.what()));
  }
}

}  // namespace duckseal::postgres

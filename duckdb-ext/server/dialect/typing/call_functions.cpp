// The functions through which typed calls are bound, as engine/typed_calls.hpp describes, and kernels are run.

#include <mutex>

#include "allocators/heap_meters.hpp"
#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/typing/meanings.hpp"

namespace duckseal::postgres {
namespace {

using ResolveInput = cxx::ScalarFunction::ResolveTypesInput;

/// Parses expansions. The connection that is binding cannot, and a connection to its database would keep that open.
class ExpansionParser {
 public:
  /// It is never destroyed, since DuckDB may have gone by then.
  static ExpansionParser& Get() {
    static auto* const kParser = new ExpansionParser();
    return *kParser;
  }

  /// All users share what is kept, so that must have none of their constants.
  std::shared_ptr<const cxx::SqlStatement> Parse(const std::string& expression, bool may_keep) {
    constexpr size_t kMostKept = 2048;
    constexpr size_t kLongestKept = 1024;
    const std::lock_guard lock(mutex_);
    if (const auto found = kept_.find(expression); found != kept_.end()) return found->second;
    const heap_meters::Scope for_the_cache(heap_meters::kNobody);
    auto query = std::make_shared<const cxx::SqlStatement>(connection_.ParseSQL("SELECT " + expression, false).Next());
    if (kept_.size() == kMostKept) kept_.clear();
    if (may_keep && expression.size() <= kLongestKept) kept_.emplace(expression, query);
    return query;
  }

 private:
  static constexpr uint64_t kMemory = uint64_t{16} << 20U;

  ExpansionParser() : database_("parser", {1, kMemory}, ""), connection_(database_.Connect()) {}

  PrivateDatabase database_;
  cxx::Connection connection_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const cxx::SqlStatement>> kept_;
};

std::optional<std::string> ConstantText(cxx::FunctionBindInput& input, size_t index) {
  const std::optional<cxx::Value> value = input.TryGetConstantArgument(index);
  if (!value || value->IsNull()) return std::nullopt;
  if (value->GetLogicalType().ToText() == "VARCHAR") return value->ToText();
  cxx::Factory& factory = input.GetContext().GetFactory();
  return value->Cast(factory, EngineType(factory, "VARCHAR")).ToText();
}

std::string FirstArgument(cxx::FunctionBindInput& input) {
  return input.GetArgCount() > 0 ? ConstantText(input, 0).value_or("") : "";
}

TypedCall CallIn(ResolveInput& input) {
  std::vector<TypedCall::Argument> arguments;
  for (size_t number = 1; number < input.GetArgCount(); number++) {
    const typed_calls::ArgumentShape shape = typed_calls::ShapeOf(number);
    SqlType type = SqlType::OfDuckDb(input.GetArgType(number).ToText());
    if (shape.is_bare_constant && type.holder == "VARCHAR") type.oid = Oid::kUnknown;
    arguments.push_back({std::move(type), shape.is_bare_constant, shape.is_constant, shape.may_repeat});
  }
  return {FirstArgument(input), std::move(arguments), [&input](size_t number) { return ConstantText(input, number); }};
}

void GiveAnyType(ResolveInput& input) { input.SetReturnType(EngineType(input.GetContext().GetFactory(), "BOOLEAN")); }

void ChooseExpansion(ResolveInput& input) {
  GiveAnyType(input);
  RunInEngine(input.GetContext(), [&] {
    TypedCall call = CallIn(input);
    const std::string sql_template = AllMeanings().TemplateFor(call);
    const bool may_keep = !call.HasReadConstant() || sql_template.find('\'') == std::string::npos;
    typed_calls::Choose(RawHandle(*ExpansionParser::Get().Parse(Expanded(call, sql_template), may_keep)));
  });
}

[[noreturn]] void RefuseDirectUse() {
  throw cxx::InvalidInputException("This function is only for the server's own use");
}

/// A kernel reads its arguments' memory as their types say, and SQL can name any kernel with any arguments.
const Kernel& CheckedKernel(cxx::FunctionBindInput& input) {
  const Kernel* kernel = AllMeanings().FindKernel(FirstArgument(input));
  if (kernel == nullptr || input.GetArgCount() != kernel->parameters.size() + 1) RefuseDirectUse();
  cxx::Factory& factory = input.GetContext().GetFactory();
  for (size_t i = 0; i < kernel->parameters.size(); i++) {
    if (input.GetArgType(i + 1) != EngineType(factory, kernel->parameters[i].holder)) RefuseDirectUse();
  }
  return *kernel;
}

void ResolveKernel(ResolveInput& input) {
  input.SetReturnType(EngineType(input.GetContext().GetFactory(), CheckedKernel(input).result.holder));
}

void BindKernel(cxx::ScalarFunction::BindInput& input) { input.SetBindData<const Kernel*>(&CheckedKernel(input)); }

void RunNamedKernel(cxx::ScalarFunction::ExecInput& input) {
  std::vector<cxx::Vector> arguments;
  for (size_t i = 1; i < input.GetArgCount(); i++) arguments.push_back(input.GetArg(i));
  RunKernel(input, arguments);
}

}  // namespace

std::vector<std::string> AddCallFunctions(cxx::Connection& connection) {
  cxx::Factory& factory = connection.GetFactory();
  ExpansionParser::Get();
  for (const std::string name : {typed_calls::kCall, typed_calls::kHold, typed_calls::kArgument}) {
    cxx::ScalarFunction function = OpenFunction(factory, name);
    function.SetResolveTypesCallback(name == typed_calls::kHold ? ChooseExpansion : GiveAnyType);
    connection.Register(function.SetExecCallback([](auto& /*input*/) { RefuseDirectUse(); }));
  }
  const std::string macro = std::string("CREATE MACRO ") + typed_calls::kExpansion + "() AS NULL";
  typed_calls::Link(RawHandle(factory), RawHandle(connection.ParseSQL(macro).Next()));

  cxx::ScalarFunction run = OpenFunction(factory, kRunKernel);
  connection.Register(
      run.SetResolveTypesCallback(ResolveKernel).SetBindCallback(BindKernel).SetExecCallback(RunNamedKernel));
  return {typed_calls::kCall, typed_calls::kHold, typed_calls::kArgument, kRunKernel};
}

}  // namespace duckseal::postgres

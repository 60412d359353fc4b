#include "server/dialect/typing/zoned_kernels.hpp"

#include <algorithm>

#include "server/dialect/typing/install.hpp"

namespace duckseal::postgres {
namespace {

/// What one thread keeps of one call while a query runs.
class ZonedCall {
 public:
  ZonedCall(std::string place, const ZonedKernel& kernel)
      : clock_(std::move(place), [this](const std::vector<int64_t>& instants) { return AskDuckDb(instants); }),
        kernel_(kernel(clock_)) {}
  ZonedCall(const ZonedCall&) = delete;
  ZonedCall& operator=(const ZonedCall&) = delete;

  void Run(cxx::ScalarFunction::ExecInput& input) {
    factory_ = &input.GetContext().GetFactory();
    std::vector<cxx::Vector> arguments;
    for (size_t i = 0; i < input.GetArgCount(); i++) arguments.push_back(input.GetArg(i));
    cxx::Vector result = input.GetResult();
    result.SetSize(input.GetRowCount());
    size_t row = 0;
    RunInEngine(input.GetContext(), [&] { kernel_.run(arguments, result, row, input.GetRowCount()); });
  }

 private:
  std::vector<int64_t> AskDuckDb(const std::vector<int64_t>& instants) const {
    std::vector<cxx::LogicalType> types;
    for (const char* holder : {"TIMESTAMPTZ", "TIMESTAMP"}) types.push_back(EngineType(*factory_, holder).Copy());
    const cxx::DataChunk chunk(*factory_, types);
    cxx::Vector from = chunk.GetVector(0);
    cxx::Vector to = chunk.GetVector(1);
    from.SetSize(instants.size());
    std::copy(instants.begin(), instants.end(), from.GetDataMutable<int64_t>());
    from.Cast(*factory_, to);
    const kernels::Carrier<TimestampValue>::Reader reader(to);
    std::vector<int64_t> locals(instants.size());
    for (size_t row = 0; row < locals.size(); row++) locals[row] = reader.At(row).micros;
    return locals;
  }

  cxx::Factory* factory_ = nullptr;
  ZoneClock clock_;
  Kernel kernel_;
};

void StartCall(cxx::ScalarFunction::InitInput& input) {
  const auto zone = input.GetContext().GetConfig().TryGetOption("TimeZone");
  input.SetInitData<ZonedCall>(zone ? zone->value.ToText() : "", input.GetUserData<ZonedKernel>());
}

}  // namespace

void RegisterZoned(Meanings& meanings, const std::string& name, const ZonedKernel& kernel) {
  meanings.AddRegistration([name, kernel](cxx::Connection& connection) {
    cxx::Factory& factory = connection.GetFactory();
    ZoneClock unused("", {});
    const Kernel types = kernel(unused);
    auto function = cxx::ScalarFunction::Create(factory);
    function.SetName(name).SetUserData<ZonedKernel>(kernel).SetInitCallback(StartCall);
    function.SetExecCallback([](cxx::ScalarFunction::ExecInput& input) { input.GetInitData<ZonedCall>().Run(input); });
    function.SetStability(cxx::FunctionStability::CONSISTENT_WITHIN_QUERY);
    function.SetFallibility(cxx::FunctionFallibility::FALLIBLE).SetNullHandling(cxx::FunctionNullHandling::SPECIAL);
    for (size_t i = 0; i < types.parameters.size(); i++) {
      const cxx::LogicalType& type = EngineType(factory, types.parameters[i].holder);
      function.GetSignature().AddParameter("argument" + std::to_string(i), type);
    }
    function.GetSignature().SetReturnType(EngineType(factory, types.result.holder));
    connection.Register(function);
    return std::vector<std::string>{name};
  });
}

}  // namespace duckseal::postgres

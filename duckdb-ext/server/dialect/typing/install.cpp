#include "server/dialect/typing/install.hpp"

#include <mutex>

#include "allocators/heap_meters.hpp"
#include "server/dialect/typing/meanings.hpp"

namespace duckseal::postgres {

FunctionNames AddPostgresMeaning(cxx::Connection& connection) {
  FunctionNames added;
  const auto note = [&](const std::vector<std::string>& names) { added.other.insert(names.begin(), names.end()); };
  note(AddOwnTypes(connection));
  note(AddCallFunctions(connection));
  for (const auto& registration : AllMeanings().Registrations()) note(registration(connection));
  Run(connection, "SET GLOBAL default_null_order = 'NULLS_LAST_ON_ASC_FIRST_ON_DESC'");
  return added;
}

const cxx::LogicalType& EngineType(cxx::Factory& factory, const std::string& holder) {
  static std::mutex mutex;
  // It is never destroyed, since DuckDB may have gone by then.
  static auto* const kTypes = new std::map<std::string, cxx::LogicalType>();
  const heap_meters::Scope for_the_cache(heap_meters::kNobody);
  const std::lock_guard lock(mutex);
  auto found = kTypes->find(holder);
  if (found == kTypes->end()) found = kTypes->emplace(holder, factory.ParseType(holder)).first;
  return found->second;
}

cxx::ScalarFunction OpenFunction(cxx::Factory& factory, const std::string& name) {
  const cxx::LogicalType any = factory.CreateType(cxx::LogicalTypeId::ANY);
  auto function = cxx::ScalarFunction::Create(factory);
  function.SetName(name).SetNullHandling(cxx::FunctionNullHandling::SPECIAL);
  function.SetCollationHandling(cxx::FunctionCollationHandling::IGNORE);
  function.GetSignature().AddArgs("arguments", any).SetReturnType(any);
  return function;
}

}  // namespace duckseal::postgres

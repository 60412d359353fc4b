// Registers the types that DuckDB lacks, and the rules by which it casts, unites and compares all types.

#include "core/base/text.hpp"
#include "engine/type_rules.hpp"
#include "server/dialect/typing/engine_casts.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/typing/meanings.hpp"

namespace duckseal::postgres {
namespace {

constexpr const char* kSortKey = "_pg_sort_key";

SqlType TypeOfHandle(void* handle) {
  if (handle == nullptr) return {Oid::kUnknown, false, "VARCHAR"};
  return SqlType::OfDuckDb(cxx::detail::HandleFactory::Make<cxx::LogicalType>(handle).ToText());
}

/// DuckDB would round the numbers of one side to the places of the other, or add zeros to them.
TypeRules::Common CommonTypeOf(void* left_handle, void* right_handle) {
  using Common = TypeRules::Common;
  const SqlType left = TypeOfHandle(left_handle);
  const SqlType right = TypeOfHandle(right_handle);
  const bool has_constant = left_handle == nullptr || right_handle == nullptr || IsUntyped(left) || IsUntyped(right);
  if (has_constant && (left.Element().IsDecimal() || right.Element().IsDecimal())) {
    return left.is_array || right.is_array ? Common::kListOfStandIn : Common::kStandIn;
  }
  if (IsUntyped(left) != IsUntyped(right)) {
    const SqlType& other = IsUntyped(left) ? right : left;
    if (other.IsUnknown() || other.Is(Oid::kText)) return Common::kAsDuckDb;
    return other.Is(Oid::kNumeric) ? Common::kStandIn : IsUntyped(left) ? Common::kRight : Common::kLeft;
  }
  if (left_handle == nullptr || right_handle == nullptr) return Common::kAsDuckDb;
  if (left.holder == right.holder || left.IsUnknown() || right.IsUnknown()) return Common::kAsDuckDb;
  const std::optional<SqlType> common = CommonType({left, right});
  if (!common) return Common::kAsDuckDb;
  if (common->holder == left.holder) return Common::kLeft;
  if (common->holder == right.holder) return Common::kRight;
  const bool are_integers = left.HasFixedPlaces() && right.HasFixedPlaces() && !left.IsDecimal() && !right.IsDecimal();
  return common->holder == TypeOf(Oid::kNumeric).holder && !are_integers ? Common::kStandIn : Common::kAsDuckDb;
}

/// Null if DuckDB compares the type's values itself.
const Kernel* FindSortKey(std::string_view holder) {
  if (holder == TypeOf(Oid::kJson).holder) return AllMeanings().FindKernel("_sort_key(json)");
  const Meanings::OwnType* type = AllMeanings().FindOwnType(holder);
  return type == nullptr ? nullptr : &type->sort_key;
}

const Kernel& SortKeyKernel(cxx::FunctionBindInput& input) {
  const Kernel* kernel = input.GetArgCount() == 1 ? FindSortKey(input.GetArgType(0).ToText()) : nullptr;
  if (kernel == nullptr) throw cxx::InvalidInputException("This function is only for the server's own use");
  return *kernel;
}

void AddSortKeyFunction(cxx::Connection& connection) {
  cxx::ScalarFunction function = OpenFunction(connection.GetFactory(), kSortKey);
  function.SetResolveTypesCallback(
      [](auto& input) { input.SetReturnType(EngineType(input.GetContext().GetFactory(), "BLOB")); });
  function.SetBindCallback([](auto& input) { input.template SetBindData<const Kernel*>(&SortKeyKernel(input)); });
  function.SetExecCallback([](cxx::ScalarFunction::ExecInput& input) {
    std::vector<cxx::Vector> arguments;
    arguments.push_back(input.GetArg(0));
    RunKernel(input, arguments);
  });
  connection.Register(function);
}

}  // namespace

std::vector<std::string> AddOwnTypes(cxx::Connection& connection) {
  cxx::Factory& factory = connection.GetFactory();
  const auto add_type = [&](const std::string& name, const std::string& base) {
    auto type = cxx::CustomType::Create(factory);
    connection.Register(type.SetName(name).SetBaseType(EngineType(factory, base)));
  };
  const auto add_cast = [&](const std::string& from, const std::string& to, int64_t implicit_cost) {
    auto cast = cxx::CastFunction::Create(factory);
    cast.SetSourceType(EngineType(factory, from)).SetTargetType(EngineType(factory, to));
    connection.Register(cast.SetImplicitCastCost(implicit_cost).SetExecCallback(RunOwnCast));
  };
  const std::string numeric = TypeOf(Oid::kNumeric).holder;
  add_type(kPlainText, "VARCHAR");
  for (const auto& [name, type] : AllMeanings().OwnTypes()) add_type(name, type.base);
  add_cast(kPlainText, numeric, -1);
  for (const auto& [types, conversion] : AllMeanings().Conversions()) {
    if (conversion.implicit_cost >= 0) add_cast(types.first, types.second, conversion.implicit_cost);
  }
  AddSortKeyFunction(connection);

  static const TypeRules kRules = {
      RawHandle(EngineType(factory, kPlainText)),
      RawHandle(EngineType(factory, "VARCHAR")),
      RawHandle(EngineType(factory, numeric)),
      RawHandle(EngineType(factory, numeric + "[]")),
      [](void* source, void* target) { return HasOwnCast(TypeOfHandle(source), TypeOfHandle(target)); },
      CommonTypeOf,
      [](std::string_view name) { return FindSortKey(name) == nullptr ? nullptr : kSortKey; }};
  AddTypeRules(RawHandle(factory), kRules);
  RebindCastsUnder(RawHandle(factory), kSortKey);
  return {kSortKey};
}

}  // namespace duckseal::postgres

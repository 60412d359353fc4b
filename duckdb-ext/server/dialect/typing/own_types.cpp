// Registers the types that DuckDB lacks, and the rules by which it casts, unites and compares all types.

#include <mutex>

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

/// The types that can be the common one of two others. They are set once, before the rules hold anywhere.
struct WiderTypes {
  void* numeric;
  void* numerics;
  void* timestamp;
  void* instant;
};
WiderTypes wider_types;

/// DuckDB would make text of a quoted constant in a UNION, and give it the places of a DECIMAL beside it.
void* TypeBesideConstant(const SqlType& constant, const SqlType& other, void* other_handle) {
  if (other.Element().IsDecimal()) return other.is_array ? wider_types.numerics : wider_types.numeric;
  // A timestamp with nanoseconds holds no year before 1678 or after 2261.
  if (other.HasNanoseconds() && other.Is(Oid::kTimestamp)) return wider_types.timestamp;
  if (other.HasNanoseconds() && other.Is(Oid::kTimestampTz)) return wider_types.instant;
  if (!IsUntyped(constant) || IsUntyped(other) || other.IsUnknown() || other.Is(Oid::kText)) return nullptr;
  return other.Is(Oid::kNumeric) ? wider_types.numeric : other_handle;
}

/// DuckDB would round the numbers of one side to the places of the other, or add zeros to them. Beside nanoseconds, it
/// would drop a time zone or take UTC for it.
void* CommonTypeOf(void* left_handle, void* right_handle) {
  const SqlType left = TypeOfHandle(left_handle);
  const SqlType right = TypeOfHandle(right_handle);
  if (BaseOfSought(left.holder)) return left_handle;
  if (left_handle == nullptr || IsUntyped(left)) return TypeBesideConstant(left, right, right_handle);
  if (right_handle == nullptr || IsUntyped(right)) return TypeBesideConstant(right, left, left_handle);
  if (left.holder == right.holder || left.IsUnknown() || right.IsUnknown()) return nullptr;
  const std::optional<SqlType> common = CommonType({left, right});
  if (!common) return nullptr;
  if (common->holder == left.holder) return left_handle;
  if (common->holder == right.holder) return right_handle;
  if (left.HasNanoseconds() || right.HasNanoseconds()) {
    if (common->Is(Oid::kTimestamp)) return wider_types.timestamp;
    return common->Is(Oid::kTimestampTz) ? wider_types.instant : nullptr;
  }
  const bool are_integers = left.HasFixedPlaces() && right.HasFixedPlaces() && !left.IsDecimal() && !right.IsDecimal();
  return common->holder == TypeOf(Oid::kNumeric).holder && !are_integers ? wider_types.numeric : nullptr;
}

/// Null if DuckDB compares the type's values itself.
const Kernel* FindSortKey(std::string_view holder) {
  if (holder == TypeOf(Oid::kJson).holder) return AllMeanings().FindKernel("_sort_key(json)");
  if (const auto base = BaseOfSought(holder)) return AllMeanings().FindKernel("_sort_key(" + base->Name() + ")");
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
  for (const char* name : {kSoughtInstant, kSoughtFloat}) add_type(name, BaseOfSought(name)->holder);
  for (const auto& [name, type] : AllMeanings().OwnTypes()) add_type(name, type.base);
  add_cast(kPlainText, numeric, -1);
  for (const auto& [types, conversion] : AllMeanings().Conversions()) {
    if (conversion.implicit_cost >= 0) add_cast(types.first, types.second, conversion.implicit_cost);
  }
  AddSortKeyFunction(connection);

  static std::once_flag once;
  std::call_once(once, [&] {
    wider_types = {RawHandle(EngineType(factory, numeric)), RawHandle(EngineType(factory, numeric + "[]")),
                   RawHandle(EngineType(factory, TypeOf(Oid::kTimestamp).holder)),
                   RawHandle(EngineType(factory, TypeOf(Oid::kTimestampTz).holder))};
  });
  static const TypeRules kRules = {
      RawHandle(EngineType(factory, kPlainText)),
      RawHandle(EngineType(factory, "VARCHAR")),
      RawHandle(EngineType(factory, numeric)),
      [](void* source, void* target) { return HasOwnCast(TypeOfHandle(source), TypeOfHandle(target)); },
      CommonTypeOf,
      [](std::string_view name) { return FindSortKey(name) == nullptr ? nullptr : kSortKey; }};
  AddTypeRules(RawHandle(factory), kRules);
  RebindCastsUnder(RawHandle(factory), kSortKey);
  return {kSortKey};
}

}  // namespace duckseal::postgres

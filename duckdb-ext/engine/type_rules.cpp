// Compiled without access control: DuckDB exports none of the functions that register such rules.

#include "engine/type_rules.hpp"

#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/common/logical_type_info.hpp"
#include "duckdb/common/types/type_manager.hpp"
#include "duckdb/function/cast/cast_function_set.hpp"
#include "duckdb/planner/collation_binding.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "engine/overloads.hpp"

namespace duckseal {
namespace {

using duckdb::BindCastInput;
using duckdb::BoundCastInfo;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::LogicalTypeInfo;

// DuckDB's hooks are plain function pointers.
std::atomic<const TypeRules*> the_rules{nullptr};
std::atomic<duckdb::resolve_scalar_types_t> callback_of_sort_key{nullptr};
std::atomic<duckdb::cast_function_t> function_of_own_cast{nullptr};

void* NewHandle(const LogicalType& type) {
  type.GetTypeInfo().AddRef();
  return const_cast<LogicalTypeInfo*>(&type.GetTypeInfo());
}

/// `like` only lends the means to make a type, which the official binary does not export.
LogicalType TypeOf(void* handle, LogicalType like) {
  const auto& info = *static_cast<const LogicalTypeInfo*>(handle);
  info.AddRef();
  like.GetTypeInfo().Release();
  like.type_info_ = info;
  return like;
}

const std::string& NameOf(const LogicalType& type) { return type.GetTypeInfo().alias; }

BoundCastInfo BindCast(BindCastInput& input, const LogicalType& source, const LogicalType& target);

/// What DuckDB would bind without `BindCast`.
BoundCastInfo OtherwiseBound(BindCastInput& input, const LogicalType& source, const LogicalType& target) {
  auto& binders = input.function_set.registered_bind_functions;
  for (auto binder = binders.rbegin(); binder != binders.rend(); ++binder) {
    if (binder->function == BindCast) continue;
    input.info = binder->info.get();
    if (BoundCastInfo cast = binder->function(input, source, target); cast.HasFunction()) return cast;
  }
  input.info = input.function_set.default_bind_function.info.get();
  return input.function_set.default_bind_function.function(input, source, target);
}

/// Set while the casts of the parts of a nested value are bound, whose text is DuckDB's throughout.
thread_local bool is_within_nested_text = false;

BoundCastInfo BoundAsNestedText(BindCastInput& input, const LogicalType& source, const LogicalType& target) {
  is_within_nested_text = true;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&is_within_nested_text, [](bool* flag) { *flag = false; });
  return OtherwiseBound(input, source, target);
}

/// DuckDB takes any cast from bytes for one that can be undone, and would make `x = 3` of `x::int = 3` for a numeric.
/// It first tries a strict cast of the constant, which nothing else asks of these types.
bool CastUnlessStrict(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                      duckdb::CastParameters& parameters) {
  if (!parameters.strict || parameters.error_message == nullptr) {
    return function_of_own_cast.load()(source, result, count, parameters);
  }
  *parameters.error_message = "this cast cannot be undone";
  return false;
}

BoundCastInfo BindCast(BindCastInput& input, const LogicalType& source, const LogicalType& target) {
  const TypeRules& rules = *the_rules.load();
  if (NameOf(source) == static_cast<const LogicalTypeInfo*>(rules.plain_text)->alias) {
    return OtherwiseBound(input, TypeOf(rules.text, source), target);
  }
  const bool is_to_text =
      target.id() == LogicalTypeId::VARCHAR && !is_within_nested_text &&
      (NameOf(target).empty() || NameOf(target) == static_cast<const LogicalTypeInfo*>(rules.plain_text)->alias);
  const bool has_nanoseconds = source.id() == LogicalTypeId::TIMESTAMP_NS ||
                               source.id() == LogicalTypeId::TIMESTAMP_TZ_NS || source.id() == LogicalTypeId::TIME_NS;
  const bool may_be_own = is_to_text || has_nanoseconds || source.id() == LogicalTypeId::VARCHAR ||
                          target.id() == LogicalTypeId::DECIMAL || !NameOf(source).empty() || !NameOf(target).empty();
  if (!may_be_own || !input.context || !rules.has_own_cast(NewHandle(source), NewHandle(target))) {
    return is_to_text && source.IsNested() ? BoundAsNestedText(input, source, target) : BoundCastInfo(nullptr);
  }
  BoundCastInfo cast = OtherwiseBound(input, TypeOf(rules.plain_text, source), TypeOf(rules.stand_in, source));
  if (target.id() == LogicalTypeId::BLOB && source.id() != LogicalTypeId::VARCHAR) {
    function_of_own_cast = cast.function;
    cast.function = CastUnlessStrict;
  }
  const bool may_read_zone = target.id() == LogicalTypeId::TIMESTAMP_TZ || target.id() == LogicalTypeId::TIME_TZ ||
                             target.id() == LogicalTypeId::LIST || source.id() == LogicalTypeId::LIST;
  if (may_read_zone) cast.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  return cast;
}

/// DuckDB gives a whole number whatever type its neighbour has, if it fits.
const LogicalType& AsWritten(const LogicalType& type) {
  if (type.id() != LogicalTypeId::INTEGER_LITERAL) return type;
  return static_cast<const duckdb::IntegerLiteralTypeInfo&>(type.GetTypeInfo()).constant_value.type();
}

void* CommonOf(const LogicalType& left, const LogicalType& right) {
  if (left.IsNested() && right.IsNested()) return nullptr;
  const auto handle = [](const LogicalType& type) {
    return type.id() == LogicalTypeId::STRING_LITERAL ? nullptr : NewHandle(AsWritten(type));
  };
  return the_rules.load()->common_type(handle(left), handle(right));
}

bool HasOwnCommonType(const LogicalType& left, const LogicalType& right) { return CommonOf(left, right) != nullptr; }

bool FindCommonType(duckdb::LogicalTypeResolver& /*resolver*/, const LogicalType& left, const LogicalType& right,
                    LogicalType& result) {
  result = TypeOf(CommonOf(left, right), left);
  return true;
}

duckdb::vector<std::string> SortKeyFunctions(duckdb::ClientContext& /*context*/, const LogicalType& type,
                                             duckdb::CollationType /*kind*/) {
  const char* function = NameOf(type).empty() ? nullptr : the_rules.load()->sort_key_function(NameOf(type));
  if (function == nullptr) return {};
  return {function};
}

/// DuckDB casts the column of `IN (SELECT ...)` without asking `BindCast`, and then takes the sort key of that. Once
/// the cast is taken away, DuckDB adds it again for the function's parameter, in the usual way.
void BindCastAgain(duckdb::ResolveScalarFunctionTypesInput& input) {
  callback_of_sort_key.load()(input);
  auto& arguments = const_cast<duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>&>(input.arguments);
  if (arguments.size() != 1 || arguments[0]->GetExpressionType() != duckdb::ExpressionType::OPERATOR_CAST) return;
  auto& operand = static_cast<duckdb::BoundFunctionExpression&>(*arguments[0]).children.at(0);
  if (operand->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return;
  if (StartsWith(arguments[0]->ToString(), "TRY_CAST")) return;
  input.GetBoundFunction().GetArguments().at(0) = arguments[0]->GetReturnType();
  arguments[0] = std::move(operand);
}

}  // namespace

void RebindCastsUnder(void* factory, const std::string& sort_key_function) {
  ForEachOverload<duckdb::ScalarFunctionCatalogEntry>(factory, [&](const std::string& name, auto& function) {
    if (name != sort_key_function) return;
    callback_of_sort_key = function.GetResolveTypesCallback();
    function.SetResolveTypesCallback(BindCastAgain);
  });
}

void AddTypeRules(void* factory, const TypeRules& rules) {
  the_rules = &rules;
  duckdb::DBConfig& config = Unwrap(factory).GetDatabase().config;
  duckdb::CastFunctionSet& casts = *config.type_manager.get()->cast_functions.get();
  casts.registered_bind_functions.emplace_back(BindCast);
  casts.combine_rules.insert(casts.combine_rules.begin(), {HasOwnCommonType, FindCommonType});
  auto& collations = config.collation_bindings.get()->collations;
  collations.insert(collations.begin(), duckdb::CollationCallback(SortKeyFunctions));
}

}  // namespace duckseal

// The official binary does not export these.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
duckdb::BindCastFunction::BindCastFunction(bind_cast_function_t bind, unique_ptr<BindCastInfo> its_info)
    : function(bind), info(std::move(its_info)) {}
duckdb::BoundCastInfo::BoundCastInfo(cast_function_t cast, unique_ptr<BoundCastData> data, init_cast_local_state_t init)
    : function(cast), init_local_state(init), cast_data(std::move(data)) {}
// NOLINTNEXTLINE(performance-move-constructor-init): a copy only counts one more reference
duckdb::LogicalType::LogicalType(LogicalType&& other) noexcept : LogicalType(static_cast<const LogicalType&>(other)) {}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

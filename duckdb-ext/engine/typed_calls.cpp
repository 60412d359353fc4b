// Compiled without access control: DuckDB's C API shows a function the types of its arguments, but cannot replace it.

#include "engine/typed_calls.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_transaction.hpp"
#include "duckdb/common/logical_type_info.hpp"
#include "duckdb/function/scalar_macro_function.hpp"
#include "duckdb/parser/parsed_data/create_macro_info.hpp"
#include "duckdb/parser/query_node/select_node.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "engine/errors.hpp"
#include "engine/overloads.hpp"
#include "engine/shared_catalog.hpp"

namespace duckseal::typed_calls {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ParsedExpression;
using duckdb::unique_ptr;

/// In nodes. The limit keeps nested calls that each repeat an argument from growing exponentially.
constexpr size_t kLargestRepeated = 12;

/// DuckDB makes a constant of a call with a null in it. This alias tells that from a null that has no type yet.
constexpr const char* kComputedNull = "_pg_null";

/// The arguments of one call. The bound `_pg_hold` owns this, so it ends with the call, also if binding fails.
struct HeldCall {
  std::vector<unique_ptr<Expression>> arguments;
  /// Null once the macro has taken it.
  unique_ptr<ParsedExpression> expansion;
  duckdb::weak_ptr<duckdb::Binder> binder;
  /// It is checked once the binder is known.
  std::string name_of_no_outer_column;
};

/// The innermost is last.
thread_local std::vector<std::weak_ptr<HeldCall>> held_calls;
/// Set while the callback of `_pg_hold` runs.
thread_local const duckdb::vector<unique_ptr<Expression>>* arguments_shown = nullptr;
thread_local HeldCall* choosing_for = nullptr;

std::atomic<duckdb::resolve_scalar_types_t> callback_of_hold{nullptr};

[[noreturn]] void RefuseDirectUse() { ThrowToEngine("Binder", "This function is only for the server's own use"); }

std::shared_ptr<HeldCall> Innermost() {
  while (!held_calls.empty() && held_calls.back().expired()) held_calls.pop_back();
  return held_calls.empty() ? nullptr : held_calls.back().lock();
}

bool IsSmall(const Expression& whole) {
  std::vector<const Expression*> nodes = {&whole};
  for (size_t seen = 0; seen < nodes.size(); seen++) {
    const ExpressionClass kind = nodes[seen]->GetExpressionClass();
    if (kind == ExpressionClass::BOUND_FUNCTION) {
      const auto& children = static_cast<const duckdb::BoundFunctionExpression*>(nodes[seen])->children;
      if (nodes.size() + children.size() > kLargestRepeated) return false;
      for (const auto& child : children) nodes.push_back(child.get());
    } else if (kind != ExpressionClass::BOUND_CONSTANT && kind != ExpressionClass::BOUND_COLUMN_REF &&
               kind != ExpressionClass::BOUND_LAMBDA_REF && kind != ExpressionClass::BOUND_PARAMETER) {
      return false;
    }
  }
  return true;
}

void Hold(duckdb::ResolveScalarFunctionTypesInput& input) {
  auto& arguments = const_cast<duckdb::vector<unique_ptr<Expression>>&>(input.arguments);
  if (arguments.empty() || arguments[0]->GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) RefuseDirectUse();
  const auto call = std::make_shared<HeldCall>();
  arguments_shown = &arguments;
  choosing_for = call.get();
  callback_of_hold.load()(input);
  // The name takes their places, since DuckDB refuses a parameter whose type is still open.
  for (size_t i = 1; i < arguments.size(); i++) {
    call->arguments.push_back(std::exchange(arguments[i], arguments[0]->Copy()));
  }
  input.GetBoundFunction().SetFunctionCallback([call](auto&... /*unused*/) { RefuseDirectUse(); });
  Innermost();  // Drops the calls that have ended.
  held_calls.push_back(call);
}

bool HasOuterColumn(const duckdb::Binder& binder, const std::string& name) {
  const auto is_named = [&](const duckdb::Identifier& column) { return column.GetIdentifierName() == name; };
  for (const duckdb::Binder* outer = binder.parent.get(); outer != nullptr; outer = outer->parent.get()) {
    for (const auto& table : outer->bind_context.bindings_list) {
      if (std::any_of(table->names.begin(), table->names.end(), is_named)) return true;
    }
  }
  return false;
}

unique_ptr<duckdb::FunctionData> NoteBinder(duckdb::BindScalarFunctionInput& input) {
  const std::shared_ptr<HeldCall> call = Innermost();
  if (!call || !input.binder) RefuseDirectUse();
  call->binder = input.binder.get()->shared_from_this();
  const std::string& name = call->name_of_no_outer_column;
  if (!name.empty() && HasOuterColumn(*input.binder.get(), name)) {
    ThrowToEngine("Binder", Quoted(name) +
                                " names both a table and a column of an outer query. Write the column as "
                                "table.column, or give the table another alias");
  }
  return nullptr;
}

/// The call whose statement is still being bound. SQL that uses these functions itself could leave an older one.
std::shared_ptr<HeldCall> CallBeingBound() {
  std::shared_ptr<HeldCall> call = Innermost();
  return call && !call->binder.expired() ? call : nullptr;
}

/// The body of the macro. DuckDB unfolds a macro by copying its body.
class Expansion final : public ParsedExpression {
 public:
  explicit Expansion(unique_ptr<ParsedExpression> otherwise)
      : ParsedExpression(duckdb::ExpressionType::INVALID, ExpressionClass::INVALID), otherwise_(std::move(otherwise)) {}

  /// Nothing is chosen if an argument has failed to bind. DuckDB then reports that.
  unique_ptr<ParsedExpression> Copy() const override {
    const std::shared_ptr<HeldCall> call = CallBeingBound();
    return call && call->expansion ? std::move(call->expansion) : otherwise_->Copy();
  }

  std::string ToString() const override { return otherwise_->ToString(); }

 private:
  unique_ptr<ParsedExpression> otherwise_;
};

const duckdb::Value& ConstantOf(const Expression& expression, duckdb::LogicalTypeId type) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) RefuseDirectUse();
  const duckdb::Value& value = static_cast<const duckdb::BoundConstantExpression&>(expression).value;
  if (value.type().id() != type || value.IsNull()) RefuseDirectUse();
  return value;
}

unique_ptr<Expression>& ArgumentAskedFor(const duckdb::vector<unique_ptr<Expression>>& children) {
  const std::shared_ptr<HeldCall> call = CallBeingBound();
  if (!call || children.size() != 2) RefuseDirectUse();
  const auto index = static_cast<size_t>(ConstantOf(*children[0], duckdb::LogicalTypeId::INTEGER).value_.integer) - 1;
  if (index >= call->arguments.size()) RefuseDirectUse();
  if (!call->arguments[index]) {
    ThrowToEngine("Binder", "This function takes no subquery as an argument. Select the subquery in FROM instead");
  }
  return call->arguments[index];
}

/// A bound column means something only in the query that it was bound in.
unique_ptr<duckdb::FunctionData> RequireSameQuery(duckdb::BindScalarFunctionInput& input) {
  const Expression& argument = *ArgumentAskedFor(input.GetArguments());
  if (CallBeingBound()->binder.lock().get() != input.binder.get() && !argument.IsFoldable()) RefuseDirectUse();
  return nullptr;
}

unique_ptr<Expression> HandBack(duckdb::FunctionBindExpressionInput& input) {
  unique_ptr<Expression>& argument = ArgumentAskedFor(input.children);
  const bool leaves_copy = ConstantOf(*input.children[1], duckdb::LogicalTypeId::INTEGER).value_.integer != 0;
  return leaves_copy && !argument->HasSubquery() ? argument->Copy() : std::move(argument);
}

unique_ptr<Expression> TakeResult(duckdb::FunctionBindExpressionInput& input) {
  if (input.children.size() != 2) RefuseDirectUse();
  Expression& result = *input.children[1];
  const bool is_null = result.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT &&
                       static_cast<const duckdb::BoundConstantExpression&>(result).value.IsNull();
  if (is_null) result.alias = duckdb::Identifier(kComputedNull);
  return std::move(input.children[1]);
}

}  // namespace

void Link(void* factory, void* macro) {
  ForEachOverload<duckdb::ScalarFunctionCatalogEntry>(factory, [](const std::string& name, auto& function) {
    if (name == kHold) {
      callback_of_hold = function.GetResolveTypesCallback();
      function.SetResolveTypesCallback(Hold);
      function.SetBindCallback(NoteBinder);
    } else if (name == kArgument) {
      function.SetBindCallback(RequireSameQuery);
      function.SetBindExpressionCallback(HandBack);
    } else if (name == kCall) {
      function.SetBindExpressionCallback(TakeResult);
    }
  });

  auto& info = static_cast<duckdb::CreateMacroInfo&>(*static_cast<duckdb::CreateStatement*>(macro)->info);
  auto& body = static_cast<duckdb::ScalarMacroFunction&>(*info.macros.at(0)).expression;
  body = duckdb::make_uniq<Expansion>(std::move(body));
  AddSystemFunction(factory, info);
}

ArgumentShape ShapeOf(size_t number) {
  const Expression& argument = *arguments_shown->at(number);
  const bool is_bare_constant = argument.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT &&
                                argument.alias.GetIdentifierName() != kComputedNull;
  return {is_bare_constant, is_bare_constant || argument.IsFoldable(), IsSmall(argument) && !argument.IsVolatile()};
}

std::optional<int> LastArgumentOf(size_t number, std::string_view first) {
  const Expression& argument = *arguments_shown->at(number);
  if (argument.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return std::nullopt;
  const auto& children = static_cast<const duckdb::BoundFunctionExpression&>(argument).children;
  const auto is_constant = [](const auto& child) {
    return child->GetExpressionClass() == ExpressionClass::BOUND_CONSTANT;
  };
  if (children.empty() || !is_constant(children.front()) || !is_constant(children.back()) ||
      children.front()->ToString() != "'" + std::string(first) + "'") {
    return std::nullopt;
  }
  return ConstantOf(*children.back(), duckdb::LogicalTypeId::INTEGER).value_.integer;
}

size_t ColumnsOfRow(size_t number) {
  const Expression& argument = *arguments_shown->at(number);
  if (argument.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return 0;
  const auto& call = static_cast<const duckdb::BoundFunctionExpression&>(argument);
  return call.Function().GetName().GetIdentifierName() == "struct_pack" ? call.children.size() : 0;
}

bool IsOuterColumn(size_t number) {
  const Expression& argument = *arguments_shown->at(number);
  return argument.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF &&
         static_cast<const duckdb::BoundColumnRefExpression&>(argument).depth > 0;
}

void RequireNoOuterColumn(std::string name) { choosing_for->name_of_no_outer_column = std::move(name); }

std::string_view CollationOf(size_t number) {
  const duckdb::LogicalTypeInfo& info = arguments_shown->at(number)->GetReturnType().GetTypeInfo();
  if (info.type != duckdb::LogicalTypeInfoType::STRING_TYPE_INFO) return {};
  return static_cast<const duckdb::StringTypeInfo&>(info).collation;
}

void Choose(void* query) {
  const auto& node = static_cast<const duckdb::SelectNode&>(*static_cast<duckdb::SelectStatement*>(query)->node);
  choosing_for->expansion = node.select_list.at(0)->Copy();
}

}  // namespace duckseal::typed_calls

// The official binary does not export these. DuckDB only ever copies an `Expansion`, or prints it.
// NOLINTBEGIN(readability-named-parameter)
namespace duckdb {
Identifier BaseExpression::GetName() const { return alias; }
bool BaseExpression::Equals(const BaseExpression& other) const { return this == &other; }
void BaseExpression::Verify() const {}
bool ParsedExpression::IsAggregate() const { return false; }
bool ParsedExpression::IsWindow() const { return false; }
bool ParsedExpression::HasSubquery() const { return false; }
bool ParsedExpression::IsScalar() const { return true; }
bool ParsedExpression::HasParameter() const { return false; }
bool ParsedExpression::Equals(const BaseExpression& other) const { return this == &other; }
bool ParsedExpression::Equals(const ParsedExpression& other) const { return this == &other; }
hash_t ParsedExpression::Hash() const { return 0; }
void ParsedExpression::Serialize(Serializer&) const { duckseal::typed_calls::RefuseDirectUse(); }
}  // namespace duckdb
// NOLINTEND(readability-named-parameter)

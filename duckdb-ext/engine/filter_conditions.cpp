// Compiled without access control: DuckDB exports no function that reads a value or a set of filters.

#include "engine/filter_conditions.hpp"

#include <algorithm>
#include <cmath>

#include "duckdb/common/multi_file/multi_file_reader.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_operator_expression.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"
#include "duckdb/planner/table_filter_set.hpp"
#include "engine/value_text.hpp"

namespace duckseal {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::PhysicalType;
using Kind = Condition::Kind;
using Expressions = duckdb::vector<duckdb::unique_ptr<Expression>>;

/// What is nested more deeply skips no file.
constexpr int kMostDepth = 16;

std::optional<Bound> IfItFits(int64_t upper, uint64_t lower) {
  const auto narrow = static_cast<int64_t>(lower);
  return upper == (narrow < 0 ? -1 : 0) ? std::optional<Bound>(narrow) : std::nullopt;
}

/// DuckDB takes NaN for the largest number, and C++ does not.
std::optional<Bound> IfOrdered(double number) {
  return std::isnan(number) ? std::nullopt : std::optional<Bound>(number);
}

std::optional<Bound> BoundOf(const duckdb::Value& value) {
  if (value.IsNull()) return std::nullopt;
  const auto& held = value.value_;
  // clang-format off
  switch (value.type().InternalType()) {
    case PhysicalType::INT8: return int64_t{held.tinyint};
    case PhysicalType::INT16: return int64_t{held.smallint};
    case PhysicalType::INT32: return int64_t{held.integer};
    case PhysicalType::INT64: return held.bigint;
    case PhysicalType::INT128: return IfItFits(held.hugeint.upper, held.hugeint.lower);
    case PhysicalType::UINT8: return int64_t{held.utinyint};
    case PhysicalType::UINT16: return int64_t{held.usmallint};
    case PhysicalType::UINT32: return int64_t{held.uinteger};
    case PhysicalType::UINT64: return IfItFits(0, held.ubigint);
    case PhysicalType::FLOAT: return IfOrdered(held.float_);
    case PhysicalType::DOUBLE: return IfOrdered(held.double_);
    case PhysicalType::VARCHAR: return TextOf(value);
    default: return std::nullopt;
  }
  // clang-format on
}

/// A cast or a collation puts a function around the column, so here both sides have the column's own type.
Condition Comparison(Kind kind, const Expression& column, const Expression& other) {
  if (column.GetExpressionClass() != ExpressionClass::BOUND_REF ||
      other.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) {
    return {};
  }
  const duckdb::Value& value = static_cast<const duckdb::BoundConstantExpression&>(other).GetValue();
  const auto constant = value.type().id() == column.GetReturnType().id() ? BoundOf(value) : std::nullopt;
  return constant ? Condition{kind, *constant, {}} : Condition();
}

Condition ConditionOf(const Expression& filter, int depth);

// NOLINTNEXTLINE(misc-no-recursion): up to kMostDepth
Condition OfFunction(const duckdb::BoundFunctionExpression& function, int depth) {
  const Expressions& sides = function.GetChildren();
  const auto either_way = [&](Kind kind, Kind reversed) {
    Condition both;
    both.parts.push_back(Comparison(kind, *sides[0], *sides[1]));
    both.parts.push_back(Comparison(reversed, *sides[1], *sides[0]));
    return both;
  };
  // clang-format off
  switch (function.GetExpressionType()) {
    case ExpressionType::COMPARE_EQUAL: return either_way(Kind::kEqual, Kind::kEqual);
    case ExpressionType::COMPARE_LESSTHAN: return either_way(Kind::kLess, Kind::kGreater);
    case ExpressionType::COMPARE_LESSTHANOREQUALTO: return either_way(Kind::kAtMost, Kind::kAtLeast);
    case ExpressionType::COMPARE_GREATERTHAN: return either_way(Kind::kGreater, Kind::kLess);
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO: return either_way(Kind::kAtLeast, Kind::kAtMost);
    default: break;
  }
  // clang-format on

  // An optional filter is one that DuckDB checks again above the scan, such as a list of values or a join's bounds.
  const std::string& name = function.Function().GetName().GetIdentifierName();
  const duckdb::FunctionData* data = function.BindInfo().get();
  const Expression* inner = nullptr;
  if (data != nullptr && name == duckdb::OptionalFilterScalarFun::NAME) {
    inner = static_cast<const duckdb::OptionalFilterFunctionData*>(data)->child_filter_expr.get();
  } else if (data != nullptr && name == duckdb::SelectivityOptionalFilterScalarFun::NAME) {
    inner = static_cast<const duckdb::SelectivityOptionalFilterFunctionData*>(data)->child_filter_expr.get();
  }
  return inner != nullptr ? ConditionOf(*inner, depth + 1) : Condition();
}

// NOLINTNEXTLINE(misc-no-recursion): up to kMostDepth
Condition ConditionOf(const Expression& filter, int depth) {
  if (depth > kMostDepth) return {};
  if (filter.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
    return OfFunction(static_cast<const duckdb::BoundFunctionExpression&>(filter), depth);
  }
  Condition condition;
  if (filter.GetExpressionClass() == ExpressionClass::BOUND_CONJUNCTION) {
    condition.kind = filter.GetExpressionType() == ExpressionType::CONJUNCTION_AND ? Kind::kAllOf : Kind::kAnyOf;
    for (const auto& part : static_cast<const duckdb::BoundConjunctionExpression&>(filter).GetChildren()) {
      condition.parts.push_back(ConditionOf(*part, depth + 1));
    }
  } else if (filter.GetExpressionClass() == ExpressionClass::BOUND_OPERATOR &&
             filter.GetExpressionType() == ExpressionType::COMPARE_IN) {
    condition.kind = Kind::kAnyOf;
    const Expressions& list = static_cast<const duckdb::BoundOperatorExpression&>(filter).GetChildren();
    for (size_t i = 1; i < list.size(); i++) condition.parts.push_back(Comparison(Kind::kEqual, *list[0], *list[i]));
  }
  return condition;
}

}  // namespace

std::map<std::string, Condition> ConditionsOf(const duckdb::MultiFileDynamicPushdownInfo& scan) {
  std::map<std::string, Condition> conditions;
  for (const auto& [position, filter] : scan.filters.filters) {
    const duckdb::ColumnIndex& column = scan.column_indexes[position];
    // Others are a field of a struct, a virtual column, or a column that the scan itself casts.
    const bool is_plain = column.HasPrimaryIndex() && column.GetPrimaryIndex() < scan.column_names.size() &&
                          !column.HasChildren() && !column.IsPushdownExtract();
    if (!is_plain || filter->filter_type != duckdb::TableFilterType::EXPRESSION_FILTER) continue;
    conditions[scan.column_names[column.GetPrimaryIndex()].GetIdentifierName()].parts.push_back(
        ConditionOf(*static_cast<const duckdb::ExpressionFilter&>(*filter).expr, 0));
  }
  return conditions;
}

bool ReadsPlacesOfFiles(const duckdb::MultiFileDynamicPushdownInfo& scan) {
  return std::any_of(scan.column_indexes.begin(), scan.column_indexes.end(), [](const duckdb::ColumnIndex& column) {
    return column.HasPrimaryIndex() &&
           column.GetPrimaryIndex() == duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_INDEX;
  });
}

}  // namespace duckseal

// Compiled without access control, for engine/overloads.hpp and engine/value_text.hpp.

#include "engine/plan_reads.hpp"

#include <algorithm>

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "duckdb/function/table/table_scan.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/expression/bound_subquery_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"
#include "duckdb/planner/operator/logical_cte.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "duckdb/planner/planner_extension.hpp"
#include "engine/encrypted_file_system.hpp"
#include "engine/overloads.hpp"
#include "engine/value_text.hpp"

namespace duckseal {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::idx_t;
using duckdb::LogicalOperator;
using Step = duckdb::LogicalOperatorType;
/// A column of one step of a plan: the step's number, and the column's.
using PlanColumn = std::pair<idx_t, idx_t>;

PlanColumn ColumnOf(const duckdb::ColumnBinding& binding) {
  return {binding.table_index.index, binding.column_index.index};
}

/// Whether it uses only those columns of its inputs that its expressions name, and at most passes the others on.
bool NamesWhatItUses(Step step) {
  static const std::set<Step> kSteps = {Step::LOGICAL_FILTER,          Step::LOGICAL_AGGREGATE_AND_GROUP_BY,
                                        Step::LOGICAL_WINDOW,          Step::LOGICAL_UNNEST,
                                        Step::LOGICAL_LIMIT,           Step::LOGICAL_ORDER_BY,
                                        Step::LOGICAL_DISTINCT,        Step::LOGICAL_SAMPLE,
                                        Step::LOGICAL_COMPARISON_JOIN, Step::LOGICAL_ANY_JOIN,
                                        Step::LOGICAL_ASOF_JOIN,       Step::LOGICAL_DEPENDENT_JOIN,
                                        Step::LOGICAL_CROSS_PRODUCT,   Step::LOGICAL_POSITIONAL_JOIN};
  return kSteps.count(step) > 0;
}

/// Whether its own columns are a count or a text about its input. DuckDB gives those the number 0, which a scan may
/// have.
bool OnlyReports(Step step) {
  static const std::set<Step> kSteps = {Step::LOGICAL_CREATE_TABLE, Step::LOGICAL_INSERT,     Step::LOGICAL_UPDATE,
                                        Step::LOGICAL_DELETE,       Step::LOGICAL_MERGE_INTO, Step::LOGICAL_EXPLAIN,
                                        Step::LOGICAL_SET,          Step::LOGICAL_PREPARE};
  return kSteps.count(step) > 0;
}

/// Finds the columns of a plan that are returned, stored, compared or computed with. One that is only passed on, as
/// by the `*` of a view, counts where it arrives at one of those. It does not recurse: DuckDB has yet to check the
/// depth.
class UsedColumns {
 public:
  explicit UsedColumns(LogicalOperator& plan) {
    AddWhole(plan);
    while (!unvisited_.empty()) {
      LogicalOperator& step = *unvisited_.back();
      unvisited_.pop_back();
      Visit(step);
    }
    while (!unfollowed_.empty()) {
      const PlanColumn column = unfollowed_.back();
      unfollowed_.pop_back();
      if (!used_.insert(column).second) continue;
      const auto [first, end] = sources_.equal_range(column);
      for (auto source = first; source != end; ++source) unfollowed_.push_back(source->second);
    }
  }

  const std::vector<const duckdb::LogicalGet*>& Scans() const { return scans_; }
  bool Has(const PlanColumn& column) const { return used_.count(column) > 0; }

 private:
  void AddWhole(LogicalOperator& step) {
    unvisited_.push_back(&step);
    if (OnlyReports(step.type)) return;
    for (const duckdb::ColumnBinding& binding : step.GetColumnBindings()) unfollowed_.push_back(ColumnOf(binding));
  }

  /// The columns of the step with that number are those of `source`, in their order.
  void AddCopy(idx_t number, LogicalOperator& source) {
    idx_t place = 0;
    for (const duckdb::ColumnBinding& binding : source.GetColumnBindings()) {
      sources_.emplace(PlanColumn(number, place++), ColumnOf(binding));
    }
    unvisited_.push_back(&source);
  }

  void Use(Expression& whole) {
    for (std::vector<Expression*> parts = {&whole}; !parts.empty();) {
      Expression& part = *parts.back();
      parts.pop_back();
      if (part.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF) {
        unfollowed_.push_back(ColumnOf(static_cast<duckdb::BoundColumnRefExpression&>(part).Binding()));
      } else if (part.GetExpressionClass() == ExpressionClass::BOUND_SUBQUERY) {
        auto& subquery = static_cast<duckdb::BoundSubqueryExpression&>(part);
        LogicalOperator* plan = subquery.SubqueryMutable().plan.get();
        const bool uses_columns = subquery.GetSubqueryType() != duckdb::SubqueryType::EXISTS;
        if (plan != nullptr) uses_columns ? AddWhole(*plan) : unvisited_.push_back(plan);
      }
      duckdb::ExpressionIterator::EnumerateChildren(part, [&](Expression& child) { parts.push_back(&child); });
    }
  }

  /// A value that is computed counts even if nothing takes it, since its error could quote a column.
  void VisitProjection(duckdb::LogicalProjection& projection) {
    idx_t place = 0;
    for (const auto& value : projection.expressions) {
      const PlanColumn own(projection.table_index.index, place++);
      if (value->GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF) {
        sources_.emplace(own, ColumnOf(static_cast<duckdb::BoundColumnRefExpression&>(*value).Binding()));
      } else {
        Use(*value);
      }
    }
    unvisited_.push_back(projection.children.front().get());
  }

  void Visit(LogicalOperator& step) {
    if (step.type == Step::LOGICAL_PROJECTION) return VisitProjection(static_cast<duckdb::LogicalProjection&>(step));
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        step, [&](duckdb::unique_ptr<Expression>* expression) { Use(*expression->get()); });
    if (step.type == Step::LOGICAL_GET) scans_.push_back(static_cast<duckdb::LogicalGet*>(&step));

    if (step.type == Step::LOGICAL_MATERIALIZED_CTE) {
      AddCopy(static_cast<duckdb::LogicalCTE&>(step).table_index.index, *step.children.front());
      unvisited_.push_back(step.children.back().get());
    } else if (step.type == Step::LOGICAL_CTE_REF) {
      const auto& reference = static_cast<duckdb::LogicalCTERef&>(step);
      for (idx_t place = 0; place < reference.chunk_types.size(); place++) {
        sources_.emplace(PlanColumn(reference.table_index.index, place), PlanColumn(reference.cte_index.index, place));
      }
    } else if (step.type == Step::LOGICAL_UNION && static_cast<duckdb::LogicalSetOperation&>(step).setop_all) {
      const idx_t number = static_cast<duckdb::LogicalSetOperation&>(step).table_index.index;
      for (const auto& input : step.children) AddCopy(number, *input);
    } else if (NamesWhatItUses(step.type)) {
      for (const auto& input : step.children) unvisited_.push_back(input.get());
    } else {
      for (const auto& input : step.children) AddWhole(*input);
    }
  }

  std::vector<LogicalOperator*> unvisited_;
  std::vector<const duckdb::LogicalGet*> scans_;
  /// From a column to those that it passes on.
  std::multimap<PlanColumn, PlanColumn> sources_;
  std::vector<PlanColumn> unfollowed_;
  std::set<PlanColumn> used_;
};

/// `names` are those of all its columns. Numbers beyond them are DuckDB's own, such as `rowid`.
std::set<std::string> UsedOf(const duckdb::LogicalGet& scan, const duckdb::vector<duckdb::Identifier>& names,
                             const UsedColumns& used) {
  std::set<std::string> columns;
  idx_t place = 0;
  for (const duckdb::ColumnIndex& column : scan.column_ids) {
    if (!used.Has({scan.table_index.index, place++}) || column.index >= names.size()) continue;
    columns.insert(names.data()[column.index].GetIdentifierName());
  }
  return columns;
}

/// With `schema`, an analyst's own call of read_parquet can give a column another's name.
bool RenamesColumns(const duckdb::MultiFileBindData& bound) {
  const auto& schema = bound.file_options.schema;
  return std::any_of(schema.begin(), schema.end(), [](const duckdb::MultiFileColumnDefinition& column) {
    const duckdb::Value& stored = column.identifier;
    const bool is_name = !stored.IsNull() && stored.type().id() == duckdb::LogicalTypeId::VARCHAR;
    return !is_name || TextOf(stored) != column.name.GetIdentifierName();
  });
}

ColumnsByTable ReadsOf(const duckdb::LogicalGet& scan, const UsedColumns& used, const Datasets& datasets) {
  const std::string function = scan.function.GetName().GetIdentifierName();
  if (function == "read_single_parquet_file") return {{kAnyName, {kAnyName}}};
  if (function == "seq_scan") {
    const duckdb::TableCatalogEntry& table = static_cast<duckdb::TableScanBindData&>(*scan.bind_data.get()).table;
    if (table.temporary || table.internal) return {};
    return {{table.name.GetIdentifierName(), UsedOf(scan, scan.names, used)}};
  }
  if (function != "read_parquet") return {};
  const auto& bound = static_cast<const duckdb::MultiFileBindData&>(*scan.bind_data.get());
  const auto columns = RenamesColumns(bound) ? std::set<std::string>{kAnyName} : UsedOf(scan, bound.names, used);
  ColumnsByTable reads;
  for (const duckdb::OpenFileInfo& file : bound.file_list->GetDisplayFileList()) {
    reads[Datasets::IsUrl(file.path) ? datasets.TableOf(file.path).second : kAnyName] = columns;
  }
  return reads;
}

// The step after binding is a plain function pointer.
std::atomic<PlanWatcher> the_watcher{nullptr};

void AfterBinding(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  if (!statement.plan) return;
  const Datasets& datasets = static_cast<EncryptedFileSystem&>(*input.context.db->config.file_system).State().datasets;
  const UsedColumns used(*statement.plan);
  ColumnsByTable reads;
  for (const duckdb::LogicalGet* scan : used.Scans()) AddColumns(reads, ReadsOf(*scan, used, datasets));
  if (!reads.empty()) the_watcher.load()(&input.context, reads);
}

}  // namespace

void WatchPlans(void* factory, PlanWatcher watcher) {
  the_watcher = watcher;
  duckdb::PlannerExtension extension;
  extension.post_bind_function = AfterBinding;
  Unwrap(factory).GetDatabase().config.callback_manager->Register(std::move(extension));
}

}  // namespace duckseal

// Calls of aggregates and of window functions. functions/aggregates.cpp says why one may become several.

#include <algorithm>
#include <utility>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/clause_state.hpp"
#include "server/dialect/syntax/json_aggregates.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Term::Kind;

bool Mentions(const std::string& sql, std::initializer_list<std::string_view> words) {
  const std::string lower = Lower(sql);
  return std::any_of(words.begin(), words.end(), [&](auto word) { return lower.find(word) != std::string::npos; });
}

bool MayBeVolatile(const Term& term) {
  return term.kind != Kind::kColumn && Mentions(term.sql, {"random(", "uuid(", "uuidv", "nextval(", "_timestamp()"});
}

bool IsSpread(const std::string& name) {
  static const std::set<std::string> kNames = {"variance", "var_samp",    "var_pop",
                                               "stddev",   "stddev_samp", "stddev_pop"};
  return kNames.count(name) > 0;
}

bool IsFit(const std::string& name) {
  return name == "corr" || StartsWith(name, "covar_") || StartsWith(name, "regr_");
}

bool IsAggregate(const std::string& name) {
  static const std::set<std::string> kNames = {"avg",     "bit_and",         "bit_or",          "bit_xor", "bool_and",
                                               "bool_or", "count",           "every",           "max",     "min",
                                               "mode",    "percentile_cont", "percentile_disc", "sum"};
  return kNames.count(name) > 0 || EndsWith(name, "_agg") || IsSpread(name) || IsFit(name);
}

/// DuckDB computes the arguments for the rows that FILTER leaves out too, where they may divide by zero.
void GuardArguments(FunctionCall& call) {
  if (!call.filter || MayBeVolatile(*call.filter)) return;
  const auto guard = [&](Term& term) {
    if (term.kind != Kind::kOther && term.kind != Kind::kRow) return;
    term = MadeOf("CASE WHEN " + call.filter->sql + " THEN " + term.sql + " END", {term});
  };
  for (SortKey& key : call.order) guard(key.value);
  for (SortKey& key : call.within_group) guard(key.value);
  if (!call.within_group.empty() || call.arguments.empty()) return;
  guard(call.arguments[0]);
  // The further arguments of DuckDB's own aggregates often have to be constants.
  const bool takes_two = IsFit(call.name) || EndsWith(call.name, "_agg");
  if (takes_two && call.arguments.size() == 2) guard(call.arguments[1]);
}

/// PostgreSQL finds distinct values by sorting them, and people rely on that order.
bool SortDistinct(FunctionCall& call) {
  if (!call.is_distinct || !call.window.empty() || call.arguments.empty()) return false;
  const Term& value = call.arguments[0];
  const bool is_constant = value.kind == Kind::kString || value.kind == Kind::kNumber || value.kind == Kind::kNull;
  if (is_constant || MayBeVolatile(value) || Mentions(value.sql, {"(select "})) return false;
  if (call.order.empty()) call.order = {{value, ""}};
  return true;
}

/// Another aggregate, over the same rows.
Term Like(FunctionCall call, const std::string& name, Terms arguments) {
  call.written_name = name;
  call.arguments = std::move(arguments);
  return call.AsWritten();
}

/// Ours for a sum or a spread, whose argument is that of `call` as the typed call `conversion` gives it.
Term OwnOfNumbers(FunctionCall call, const std::string& conversion) {
  call.arguments = {Typed(conversion, call.arguments)};
  if (call.is_distinct) call.order.clear();
  if (SortDistinct(call)) call.arguments.emplace_back("true");
  return Like(call, "_pg_" + call.name, call.arguments);
}

Term SumOrAverage(FunctionCall call) {
  Terms candidates = {OwnOfNumbers(call, "_for own " + call.name)};
  call.order.clear();
  candidates.push_back(Like(call, call.name, {Typed("_for " + call.name, call.arguments)}));
  // DuckDB has faster ways to these two, and shares them with the query's other aggregates.
  if (call.name == "avg" && call.arguments[0].kind == Kind::kColumn && call.window.empty() &&
      !(call.filter && MayBeVolatile(*call.filter))) {
    candidates.push_back(Like(call, "sum", {Typed("_for safe sum", call.arguments)}));
    candidates.push_back(Like(call, "count", call.arguments));
  }
  return Typed("_chosen " + call.name, candidates);
}

Term StringAgg(const FunctionCall& call) {
  const Term& part = call.arguments[0];
  Terms arguments = {Typed("_for string_agg", {part}), Typed("_for string_agg", {call.arguments[1], part})};
  if (call.is_distinct) arguments.push_back(part);  // Only an argument may be a key of ORDER BY then.
  return Like(call, "_pg_string_agg", arguments);
}

/// The rank that one more row, with the argument as its key, would have.
Term HypotheticalRank(FunctionCall call, const SortKey& key) {
  const bool is_descending = Mentions(key.order, {"desc"});
  const bool are_nulls_first = Mentions(key.order, {"nulls"}) ? Mentions(key.order, {"first"}) : is_descending;
  const auto precedes = [&](const Term& a, const Term& b) {
    const std::string by_nulls = (are_nulls_first ? a : b).sql + " IS NULL AND " + (are_nulls_first ? b : a).sql;
    return "coalesce(" + Typed(is_descending ? ">" : "<", {a, b}).sql + ", " + by_nulls + " IS NOT NULL)";
  };
  const auto count = [&](const std::string& condition, const std::string& value = "1") {
    return Like(call, "count", {"CASE WHEN " + condition + " THEN " + value + " END"}).sql;
  };
  const Term value = call.arguments[0];
  if (call.name == "cume_dist")
    return "((" + count("NOT " + precedes(value, key.value)) + " + 1) / (" + count("true") + " + 1))";
  const std::string is_before = precedes(key.value, value);
  if (call.name == "percent_rank") return "(" + count(is_before) + " / greatest(" + count("true") + ", 1))";
  if (call.name == "rank") return "(" + count(is_before) + " + 1)";
  const std::string has_null = "least(" + count(is_before + " AND " + key.value.sql + " IS NULL") + ", 1)";
  call.is_distinct = true;
  return "(" + count(is_before, key.value.sql) + " + " + has_null + " + 1)";
}

std::optional<Term> WithinGroup(FunctionCall call) {
  const std::string& name = call.name;
  const bool is_rank = name == "rank" || name == "dense_rank" || name == "percent_rank" || name == "cume_dist";
  if (is_rank &&
      (call.within_group.size() > 1 || (!call.arguments.empty() && call.arguments[0].kind == Kind::kColumn))) {
    throw SqlError(
        "0A000", name + " WITHIN GROUP takes one key and a constant here. Count the rows that come first, with FILTER");
  }
  if (call.within_group.size() > 1 || !call.window.empty()) return std::nullopt;
  const SortKey key = call.within_group[0];
  call.within_group.clear();
  if (is_rank && call.arguments.size() == 1) return HypotheticalRank(call, key);
  const Term sorted =
      Typed("_sorted", {Like(call, "list", {key.value}), Term(Mentions(key.order, {"desc"}) ? "'DESC'" : "'ASC'")});
  if (name == "mode" && call.arguments.empty()) return Typed("_mode", {sorted});
  if (!StartsWith(name, "percentile_") || call.arguments.size() != 1) return std::nullopt;
  return Typed("_" + name, {sorted, call.arguments[0]});
}

std::optional<Term> Translated(FunctionCall& call) {
  const std::string& name = call.name;
  const Terms& given = call.arguments;
  if (!call.within_group.empty()) return WithinGroup(call);
  if (name == "every") return Like(call, "bool_and", given);
  if (name == "grouping" || name == "ntile") return Term("CAST(" + call.AsWritten().sql + " AS INTEGER)");
  if (given.size() == 1 && given[0].kind != Kind::kStar) {
    if (name == "sum" || name == "avg") return SumOrAverage(call);
    if (IsSpread(name)) return OwnOfNumbers(call, "_for variance");
    if (name == "array_agg") {
      const Term array = Typed("_array_agg", {call.AsWritten()});
      return call.is_distinct && !call.order.empty() ? Typed("_distinct values", {array}) : array;
    }
  }
  if (given.size() == 2) {
    const auto as_double = [&](size_t i) { return Typed("::float8", {given[i]}); };
    if (IsFit(name)) return Like(call, "_pg_" + name, {as_double(0), as_double(1)});
    if (name == "string_agg") return StringAgg(call);
    if (name == "nth_value") return Like(call, name, {given[0], Typed("_for nth_value", {given[1]})});
  }
  if (given.size() == 3 && (name == "lag" || name == "lead") && given[2].kind != Kind::kNull) {
    return Like(call, name, {Typed("_with common type", {given[0], given[2]}), given[1], given[2]});
  }
  return std::nullopt;
}

}  // namespace

bool Translator::BeginsAggregateOfSubquery() const {
  if (!query_->has_outer_columns || query_->aggregated_columns) return false;
  if (!Sees("(", 1) || !IsAggregate(tokens_.Name(at_))) return false;
  size_t end = tokens_.Partner(at_ + 1);
  if (tokens_.Is(end + 1, "within")) end = tokens_.Partner(end + 3);
  if (tokens_.Is(end + 1, "filter")) end = tokens_.Partner(end + 2);
  if (end >= tokens_.Size() || tokens_.Is(end + 1, "over")) return false;
  for (size_t at = at_; at < end; at++) {
    if (tokens_.IsAny(at, {"select", "values"})) return true;
  }
  return false;
}

/// In PostgreSQL an aggregate belongs to the nearest query whose columns it reads, also through a subquery. DuckDB
/// looks neither into that nor at the value before IN. Both agree if all that they may see is of this query.
Term Translator::OwnAggregate() {
  const size_t begin = at_;
  query_->aggregated_columns.emplace();
  const Term aggregate = Call(ReadCall());
  const Terms columns = std::exchange(query_->aggregated_columns, std::nullopt).value_or(Terms());
  bool has_own_column = !columns.empty();
  const std::set<std::string> inner_items = NamesOfFromItems(Tokens(std::string(tokens_.Text(begin, at_)))).all;
  for (size_t at = begin; at < at_ && !has_own_column; at++) {
    const std::string name = tokens_.Name(at);
    has_own_column = tokens_.Is(at + 1, ".") && query_->item_names.count(name) > 0 && inner_items.count(name) == 0;
  }
  Terms arguments = {aggregate, Term(has_own_column ? "true" : "false")};
  for (const Term& column : columns) arguments.emplace_back("count(" + column.sql + ")");
  return Typed("_own aggregate", arguments).Named(aggregate.name);
}

std::optional<Term> Translator::Aggregate(FunctionCall& call) const {
  GuardArguments(call);
  if (std::optional<Term> json = JsonAggregate(call)) return json;
  if (call.exports_state || call.HasNamedArguments()) return std::nullopt;
  if (EndsWith(call.name, "_agg")) SortDistinct(call);
  std::optional<Term> term = Translated(call);
  return term ? std::optional(std::move(*term).Named(call.name)) : std::nullopt;
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)

// The aggregates for which DuckDB's give another answer. Each has PostgreSQL's name after `_pg_`.

#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/accumulation.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"

namespace duckseal::postgres::functions {
namespace {

using Aggregates = std::map<std::string, std::vector<Accumulation>>;

template <class Value>
std::optional<Value> If(bool has_value, Value value) {
  return has_value ? std::optional(value) : std::nullopt;
}

struct NoState {
  template <class Value>
  void Add(Value /*value*/) {}
  void Merge(const NoState& /*other*/) {}
};

/// For a call whose result is not used: see aggregates.cpp.
template <class Value>
Accumulation OnlyTheType() {
  return AccumulationOf<NoState, Value>([](const NoState& /*state*/) { return std::optional<Value>(); });
}

std::optional<double> Mean(const FloatSpread& state) {
  return If(state.values.count > 0, state.values.sum / state.values.count);
}

std::optional<Interval> MeanInterval(const IntervalSum& state) {
  return state.count > 0 ? std::optional(Divided(state.sum, static_cast<double>(state.count))) : std::nullopt;
}

void AddSums(Aggregates& aggregates) {
  aggregates["sum"] = {
      AccumulationOf<ExactSum, Numeric, bool>(&ExactSum::Sum),
      AccumulationOf<ExactSum, Numeric>(&ExactSum::Sum),
      AccumulationOf<RealSum, float>(&RealSum::Sum),
      AccumulationOf<FloatSum, double>([](const FloatSum& state) { return If(state.count > 0, state.sum); }),
      AccumulationOf<IntervalSum, Interval>([](const IntervalSum& state) { return If(state.count > 0, state.sum); }),
      OnlyTheType<int32_t>(),
      OnlyTheType<bool>()};
  aggregates["avg"] = {AccumulationOf<ExactSum, Numeric, bool>(&ExactSum::Average),
                       AccumulationOf<ExactSum, Numeric>(&ExactSum::Average),
                       AccumulationOf<ExactSum, Scaled>(&ExactSum::Average),
                       AccumulationOf<FloatSpread, double>(Mean),
                       AccumulationOf<IntervalSum, Interval>(MeanInterval),
                       OnlyTheType<bool>()};
}

std::vector<Accumulation> Spreads(bool is_sample, bool is_root) {
  const auto exact = [=](const ExactSpread& state) {
    return is_root ? state.Deviation(is_sample) : state.Variance(is_sample);
  };
  const auto rounded = [=](const FloatSpread& state) {
    const std::optional<double> variance = state.Variance(is_sample);
    return variance && is_root ? std::sqrt(*variance) : variance;
  };
  return {AccumulationOf<ExactSpread, Numeric, bool>(exact), AccumulationOf<ExactSpread, Numeric>(exact),
          AccumulationOf<ExactSpread, Scaled>(exact), AccumulationOf<FloatSpread, double>(rounded)};
}

void AddFits(Aggregates& aggregates) {
  using Pairs = const FloatPairs&;
  const auto add = [&](const char* name, std::optional<double> (*finish)(Pairs)) {
    aggregates[name] = {AccumulationOf<FloatPairs, double, double>(finish)};
  };
  add("regr_avgx", [](Pairs p) { return Mean(p.x); });
  add("regr_avgy", [](Pairs p) { return Mean(p.y); });
  add("regr_sxx", [](Pairs p) { return If(p.Count() > 0, p.x.squares); });
  add("regr_syy", [](Pairs p) { return If(p.Count() > 0, p.y.squares); });
  add("regr_sxy", [](Pairs p) { return If(p.Count() > 0, p.products); });
  add("covar_pop", [](Pairs p) { return If(p.Count() > 0, p.products / p.Count()); });
  add("covar_samp", [](Pairs p) { return If(p.Count() > 1, p.products / (p.Count() - 1)); });
  add("regr_slope", [](Pairs p) { return If(p.x.squares != 0, p.products / p.x.squares); });
  add("regr_intercept", [](Pairs p) {
    return If(p.x.squares != 0, (p.y.values.sum - p.x.values.sum * p.products / p.x.squares) / p.Count());
  });
  add("regr_r2", [](Pairs p) {
    return If(p.x.squares != 0, p.y.squares == 0 ? 1 : p.products * p.products / (p.x.squares * p.y.squares));
  });
  add("corr", [](Pairs p) {
    return If(p.x.squares != 0 && p.y.squares != 0, p.products / std::sqrt(p.x.squares * p.y.squares));
  });
  aggregates["regr_count"] = {
      AccumulationOf<FloatPairs, double, double>([](Pairs p) { return static_cast<int64_t>(p.Count()); })};
}

/// Each part has a separator of its own before it, and the first separator is left out in the end.
class JoinedParts {
 public:
  void Add(Bytes part, std::optional<Bytes> separator) {
    Start(separator.value_or("").size()).append(separator.value_or("")).append(part);
  }
  void Add(const ByteaValue& part, const std::optional<ByteaValue>& separator) {
    Add(part.bytes, separator ? Bytes(separator->bytes) : Bytes());
  }
  void Merge(const JoinedParts& other) {
    if (other.bytes_) Start(other.first_separator_size_).append(*other.bytes_);
  }

  std::optional<std::string> Text() const {
    return bytes_ ? std::optional(bytes_->substr(first_separator_size_)) : std::nullopt;
  }
  std::optional<ByteaValue> Bytea() const { return If(bytes_ != nullptr, ByteaValue{Text().value_or("")}); }

 private:
  std::string& Start(size_t separator_size) {
    if (!bytes_) {
      bytes_ = std::make_unique<std::string>();
      first_separator_size_ = separator_size;
    }
    return *bytes_;
  }

  std::unique_ptr<std::string> bytes_;
  size_t first_separator_size_ = 0;
};

std::vector<std::string> RegisterAll(cxx::Connection& connection) {
  Aggregates aggregates;
  AddSums(aggregates);
  aggregates["var_pop"] = Spreads(false, false);
  aggregates["var_samp"] = aggregates["variance"] = Spreads(true, false);
  aggregates["stddev_pop"] = Spreads(false, true);
  aggregates["stddev_samp"] = aggregates["stddev"] = Spreads(true, true);
  AddFits(aggregates);
  aggregates["string_agg"] = {AccumulationOf<JoinedParts, Bytes, std::optional<Bytes>>(&JoinedParts::Text),
                              AccumulationOf<JoinedParts, ByteaValue, std::optional<ByteaValue>>(&JoinedParts::Bytea)};
  std::vector<std::string> names;
  for (auto& [name, forms] : aggregates) {
    RegisterAggregate(connection, names.emplace_back("_pg_" + name), std::move(forms));
  }
  return names;
}

}  // namespace

void AddOwnAggregates(Meanings& meanings) { meanings.AddRegistration(RegisterAll); }

}  // namespace duckseal::postgres::functions

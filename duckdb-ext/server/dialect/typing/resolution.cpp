#include "server/dialect/typing/resolution.hpp"

#include <algorithm>
#include <functional>
#include <set>

namespace duckseal::postgres {
namespace {

using Indexes = std::vector<size_t>;

/// A type converts to those after it in its line.
const std::vector<std::vector<Oid>>& Ladders() {
  static const std::vector<std::vector<Oid>> kLadders = {
      {Oid::kInt2, Oid::kInt4, Oid::kInt8, Oid::kNumeric, Oid::kFloat4, Oid::kFloat8},
      {Oid::kDate, Oid::kTimestamp, Oid::kTimestampTz},
      {Oid::kTime, Oid::kTimeTz},
      {Oid::kTime, Oid::kInterval},
      {Oid::kBpchar, Oid::kText, Oid::kBpchar},
      {Oid::kJson, Oid::kJsonb},  // Not in PostgreSQL: see functions/json.cpp.
  };
  return kLadders;
}

char CategoryOf(const SqlType& type) {
  if (type.IsPolymorphic()) return 'P';
  if (type.is_array) return 'A';
  return type.oid == Oid::kUnknown ? 'X' : type.oid == Oid::kOther ? 'U' : TypeOf(type.oid).category;
}

bool IsPreferred(const SqlType& type) {
  return type.Is(Oid::kFloat8) || type.Is(Oid::kText) || type.Is(Oid::kTimestampTz) || type.Is(Oid::kInterval) ||
         type.Is(Oid::kBool);
}

bool IsCompatible(const SqlType& parameter) {
  return parameter.Is(Oid::kAnyCompatible) || parameter.Is(Oid::kAnyCompatibleArray);
}

/// What the arguments of the `anycompatible` parameters, and the elements of `anycompatiblearray`, become.
std::optional<SqlType> CompatibleType(const ParameterList& parameters, const SqlTypes& given) {
  SqlTypes types;
  for (size_t i = 0; i < given.size(); i++) {
    const SqlType& parameter = parameters.For(i);
    if (IsCompatible(parameter)) types.push_back(parameter.Is(Oid::kAnyCompatible) ? given[i] : given[i].Element());
  }
  return CommonType(types);
}

bool Accepts(CallKind kind, const SqlType& parameter, const SqlType& given) {
  if (parameter.Is(Oid::kAny)) return true;
  if (parameter.Is(Oid::kAnyNonArray) || parameter.Is(Oid::kAnyCompatible)) return !given.is_array;
  if (parameter.IsPolymorphic()) return given.is_array || (given.IsUnknown() && kind != CallKind::kCast);
  return kind == CallKind::kCast ? given.IsSameAs(parameter) : ConvertsImplicitly(given, parameter);
}

bool Fits(CallKind kind, const ParameterList& parameters, const SqlTypes& given) {
  if (parameters.is_variadic ? given.size() < parameters.types.size() : given.size() != parameters.types.size()) {
    return false;
  }
  for (size_t i = 0; i < given.size(); i++) {
    if (!Accepts(kind, parameters.For(i), given[i])) return false;
  }
  return CompatibleType(parameters, given).has_value();
}

/// Narrows a list of candidates down, step by step.
class Shortlist {
 public:
  Shortlist(const std::vector<ParameterList>& candidates, Indexes fitting, const SqlTypes& given)
      : candidates_(candidates), left_(std::move(fitting)), given_(given) {}

  using Test = std::function<bool(const SqlType& parameter, const SqlType& argument)>;

  /// Keeps those for which the test holds in the most places.
  void KeepMost(const Test& test) {
    size_t most = 0;
    for (const size_t candidate : left_) most = std::max(most, Score(candidate, test));
    Keep([&](size_t candidate) { return Score(candidate, test) == most; });
  }

  /// Keeps those for which it holds in all places, if there are any.
  void PreferAll(const Test& test) {
    Keep([&](size_t candidate) { return Score(candidate, test) == given_.size(); });
  }

  /// An argument without a type is text if it can be. Otherwise all candidates have to agree on a category for it.
  void GuessCategories() {
    std::vector<std::pair<size_t, char>> guesses;
    for (size_t at = 0; at < given_.size(); at++) {
      if (!given_[at].IsUnknown()) continue;
      std::set<char> categories;
      for (const size_t candidate : left_) categories.insert(CategoryOf(candidates_[candidate].For(at)));
      if (categories.count('S') == 0 && categories.size() > 1) return;
      guesses.emplace_back(at, categories.count('S') > 0 ? 'S' : *categories.begin());
    }
    Keep([&](size_t candidate) {
      return std::all_of(guesses.begin(), guesses.end(),
                         [&](const auto& guess) { return IsBestIn(guess.second, candidate, guess.first); });
    });
  }

  const Indexes& Left() const { return left_; }

 private:
  size_t Score(size_t candidate, const Test& test) const {
    size_t score = 0;
    for (size_t at = 0; at < given_.size(); at++) score += test(candidates_[candidate].For(at), given_[at]) ? 1 : 0;
    return score;
  }

  bool IsBestIn(char category, size_t candidate, size_t at) const {
    const SqlType& type = candidates_[candidate].For(at);
    const auto is_better = [&](size_t other) {
      return CategoryOf(candidates_[other].For(at)) == category && IsPreferred(candidates_[other].For(at));
    };
    return CategoryOf(type) == category && (IsPreferred(type) || std::none_of(left_.begin(), left_.end(), is_better));
  }

  void Keep(const std::function<bool(size_t)>& is_kept) {
    if (left_.size() < 2) return;
    Indexes kept;
    std::copy_if(left_.begin(), left_.end(), std::back_inserter(kept), is_kept);
    if (!kept.empty()) left_ = std::move(kept);
  }

  const std::vector<ParameterList>& candidates_;
  Indexes left_;
  const SqlTypes& given_;
};

/// The type of all the arguments that have one, if that is the same.
std::optional<SqlType> OnlyKnownType(const SqlTypes& given) {
  std::optional<SqlType> known;
  for (const SqlType& type : given) {
    if (type.IsUnknown()) continue;
    if (known && !known->IsSameAs(type)) return std::nullopt;
    known = type;
  }
  return known;
}

/// DECIMAL will do only while no value gains or loses a place.
SqlType CommonNumeric(const SqlTypes& types) {
  SqlType common = SqlType::Of(Oid::kNumeric);
  int whole_digits = 0;
  for (const SqlType& type : types) {
    if (!type.HasFixedPlaces() || type.places != types[0].places) return common;
    whole_digits = std::max(whole_digits, type.whole_digits);
  }
  if (whole_digits + types[0].places > kWidestDecimal) return common;
  return SqlType::OfDuckDb(DecimalType(whole_digits, types[0].places));
}

std::optional<SqlType> CommonElement(const SqlTypes& types) {
  SqlType common = SqlType::Of(Oid::kUnknown);
  bool has_one_holder = true;
  bool has_unknown = false;
  for (const SqlType& type : types) {
    has_unknown = has_unknown || type.IsUnknown();
    if (type.IsUnknown()) continue;
    has_one_holder = has_one_holder && (common.IsUnknown() || type.holder == common.holder);
    if (common.IsUnknown() || (!ConvertsImplicitly(type, common) && ConvertsImplicitly(common, type))) common = type;
    if (!ConvertsImplicitly(type, common) || CategoryOf(type) != CategoryOf(common)) return std::nullopt;
  }
  if (common.IsUnknown()) return SqlType::Of(Oid::kText);
  if (common.Is(Oid::kNumeric) && (has_unknown || !has_one_holder)) return CommonNumeric(types);
  if (has_one_holder && !(has_unknown && common.HasNanoseconds())) return common;
  return common.oid == Oid::kOther ? std::nullopt : std::optional(SqlType::Of(common.oid));
}

}  // namespace

bool ConvertsImplicitly(const SqlType& from, const SqlType& to) {
  if (from.IsUnknown() || from.IsSameAs(to)) return true;
  if (from.is_array != to.is_array) return false;
  if (from.oid == Oid::kUnknown) return true;
  return std::any_of(Ladders().begin(), Ladders().end(), [&](const std::vector<Oid>& ladder) {
    return std::find(std::find(ladder.begin(), ladder.end(), from.oid), ladder.end(), to.oid) != ladder.end();
  });
}

std::optional<SqlType> CommonType(const SqlTypes& types) {
  if (std::none_of(types.begin(), types.end(), [](const SqlType& type) { return type.is_array; })) {
    return CommonElement(types);
  }
  SqlTypes elements;
  for (const SqlType& type : types) {
    if (!type.is_array && !type.IsUnknown()) return std::nullopt;
    elements.push_back(type.Element());
  }
  const std::optional<SqlType> element = CommonElement(elements);
  return element ? std::optional(element->Array()) : std::nullopt;
}

std::vector<size_t> BestCandidates(CallKind kind, const std::vector<ParameterList>& candidates, const SqlTypes& given) {
  Indexes fitting;
  for (size_t i = 0; i < candidates.size(); i++) {
    if (Fits(kind, candidates[i], given)) fitting.push_back(i);
  }
  if (fitting.size() < 2) return fitting;

  Shortlist shortlist(candidates, std::move(fitting), given);
  const std::optional<SqlType> known = OnlyKnownType(given);
  if (kind == CallKind::kOperator && known) {
    shortlist.PreferAll([&](const SqlType& parameter, const SqlType&) { return parameter.IsSameAs(*known); });
  }
  shortlist.KeepMost([](const SqlType& parameter, const SqlType& argument) { return parameter.IsSameAs(argument); });
  shortlist.KeepMost([](const SqlType& parameter, const SqlType& argument) {
    return parameter.IsSameAs(argument) || (IsPreferred(parameter) && CategoryOf(parameter) == CategoryOf(argument));
  });
  shortlist.GuessCategories();
  if (known) {
    shortlist.PreferAll([&](const SqlType& parameter, const SqlType&) { return Accepts(kind, parameter, *known); });
  }
  return shortlist.Left();
}

SqlTypes ConvertedTypes(const ParameterList& parameters, const SqlTypes& given) {
  const SqlType compatible = CompatibleType(parameters, given).value();
  SqlTypes converted;
  for (size_t i = 0; i < given.size(); i++) {
    const SqlType& parameter = parameters.For(i);
    if (IsCompatible(parameter)) {
      converted.push_back(parameter.Is(Oid::kAnyCompatible) ? compatible : compatible.Array());
    } else if (!parameter.IsPolymorphic()) {
      converted.push_back(parameter);
    } else {
      converted.push_back(given[i].IsUnknown() ? SqlType::Of(Oid::kText, parameter.Is(Oid::kAnyArray)) : given[i]);
    }
  }
  return converted;
}

}  // namespace duckseal::postgres

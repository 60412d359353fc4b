#pragma once

// How PostgreSQL chooses among the functions or operators of one name, as its manual has it under "Type Conversion".

#include <optional>
#include <vector>

#include "server/dialect/typing/sql_type.hpp"

namespace duckseal::postgres {

using SqlTypes = std::vector<SqlType>;

struct ParameterList {
  SqlTypes types;
  /// The last one stands for one argument or more.
  bool is_variadic = false;

  const SqlType& For(size_t index) const { return types[std::min(index, types.size() - 1)]; }
};

enum class CallKind {
  kFunction,
  /// An argument without a type first tries that of the other side.
  kOperator,
  /// No argument is converted.
  kCast,
};

/// The indexes of the best candidates: none if none fits, and several if the call is ambiguous.
std::vector<size_t> BestCandidates(CallKind kind, const std::vector<ParameterList>& candidates, const SqlTypes& given);

/// The types that the arguments are converted to.
SqlTypes ConvertedTypes(const ParameterList& parameters, const SqlTypes& given);

bool ConvertsImplicitly(const SqlType& from, const SqlType& to);

/// The one type of the branches of a CASE or the like, if they have one. Its holder loses nothing of any of them.
std::optional<SqlType> CommonType(const SqlTypes& types);

}  // namespace duckseal::postgres

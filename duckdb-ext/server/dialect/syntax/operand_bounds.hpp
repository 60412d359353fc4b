#pragma once

// Where the parts of an expression begin and end.

#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {

/// An operand is a column, a constant, a call or a bracket, with any casts and subscripts. This gives the position
/// after one, or `begin` if there is none.
size_t OperandEnd(const Tokens& tokens, size_t begin);

}  // namespace duckseal::postgres

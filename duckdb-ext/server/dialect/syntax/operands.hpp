#pragma once

// Where the parts of an expression begin and end.

#include <optional>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// The position after the type's name that begins at `begin`, with its modifiers and brackets.
size_t TypeEnd(const Tokens& tokens, size_t begin);

/// An operand is a column, a constant, a call or a bracket, with any casts and subscripts. These give the other end of
/// one, or their argument if there is none.
size_t OperandEnd(const Tokens& tokens, size_t begin);
size_t OperandBegin(const Tokens& tokens, size_t end);

/// `value::type` or `CAST(value AS type)`.
struct Cast {
  size_t begin;
  size_t end;
  size_t type_begin;
  size_t type_end;
};

/// The cast of the one token at `at`.
std::optional<Cast> CastOf(const Tokens& tokens, size_t at);
/// Its type, if that is one of PostgreSQL's.
std::optional<WireType> TargetOf(const Tokens& tokens, const Cast& cast);

}  // namespace duckseal::postgres

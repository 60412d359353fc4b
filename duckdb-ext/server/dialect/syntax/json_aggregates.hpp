#pragma once

#include "server/dialect/syntax/translator.hpp"

namespace duckseal::postgres {

/// Nothing, unless the call is one of an aggregate that makes JSON.
std::optional<Term> JsonAggregate(const FunctionCall& call);

}  // namespace duckseal::postgres

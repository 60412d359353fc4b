#pragma once

// Names and values as SQL spells them, and `format`, which puts them into a text.

#include "server/dialect/values/arrays.hpp"

namespace duckseal::postgres {

/// Adds quotes only where PostgreSQL needs them.
std::string QuoteIdent(Bytes name);
std::string QuoteNullable(std::optional<Bytes> text);
/// The parts of a name such as `public."Orders"`. Unless it is strict, anything may follow the last one.
Elements ParseIdent(Bytes text, bool is_strict);

std::string Format(Bytes layout, const std::vector<std::optional<Bytes>>& arguments);

}  // namespace duckseal::postgres

#pragma once

// PostgreSQL's arrays of one dimension.

#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

using Elements = std::vector<std::optional<std::string>>;

/// Takes `{a,"b c",NULL}`. Gives nothing for other text.
std::optional<Elements> ParseArray(Bytes text);
Elements ParseBinaryArray(Bytes bytes);

/// Text that DuckDB casts to a list.
std::string ListText(const Elements& elements);

/// PostgreSQL's text for an array, and for a row.
std::string ArrayText(const std::vector<std::optional<Bytes>>& elements);
std::string RowText(const std::vector<std::optional<Bytes>>& fields);

/// Adds quotes where an array's text needs them.
void AppendElement(std::string& out, Bytes text);

}  // namespace duckseal::postgres

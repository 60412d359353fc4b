#pragma once

// Values that a client sends: parameters, and the fields of COPY.

#include <optional>
#include <string>

#include "core/base/bytes.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// A value as text that DuckDB casts to `type`. An empty type leaves it to the statement.
struct DecodedValue {
  std::string type;
  std::optional<std::string> text;
};

DecodedValue Decode(const WireType& type, bool is_binary, const std::optional<std::string>& value);

/// Takes what PostgreSQL takes for a boolean.
std::optional<bool> ParseBoolean(Bytes text);

}  // namespace duckseal::postgres

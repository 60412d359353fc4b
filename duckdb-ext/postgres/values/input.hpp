#pragma once

// Values that a client sends: parameters, and the fields of COPY.

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "postgres/values/types.hpp"

namespace duckseal::postgres {

/// A value as text that DuckDB casts to `type`. An empty type leaves it to the statement.
struct Parameter {
  std::string type;
  std::optional<std::string> text;
};

Parameter Decode(const WireType& type, bool is_binary, const std::optional<std::string>& value);

/// Takes what PostgreSQL takes for a boolean.
std::optional<bool> ParseBoolean(Bytes text);

}  // namespace duckseal::postgres
